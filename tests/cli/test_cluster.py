from pathlib import Path

import numpy as np
import pytest

SHOPS = [
    [1, 100, "red"],
    [3, 100, "red"],
    [2, 130, "blue"],
    [50, 900, "blue"],
    [52, "", "blue"],
    [54, 700, ""],
]


def test_clusters_are_described_in_the_tables_own_units(shell):
    shell.write("shops.csv", "staff,area,sign", SHOPS)
    facts = shell.json("cluster shops.csv -k 2")
    assert sorted(facts["centres"], key=lambda centre: centre["staff"]) == [
        {"staff": 2, "area": 110, "sign": "red"},
        {"staff": 52, "area": 800, "sign": "blue"},
    ]
    assert (facts["rows"], facts["n_clusters"], facts["sizes"]) == (6, 2, [3, 3])


def test_each_cluster_has_a_sentence_and_a_typical_row(shell):
    shell.write("shops.csv", "staff,area,sign", SHOPS)
    facts = shell.json("cluster shops.csv -k 2")
    described = dict(zip(facts["typical_lines"], facts["descriptions"], strict=True))
    assert described.keys() == {2, 5}  # line 5 is its cluster's only complete row
    assert described[5] == (
        "area is higher (800 against 386); staff is higher (52 against 27); "
        "sign is more often blue (100% against 60%)."
    )
    assert described[5] in shell.ok("cluster shops.csv -k 2 --report page.html").out
    assert described[5] in Path("page.html").read_text()
    assert shell.json("cluster shops.csv -k 1")["descriptions"] == ["no one column sets it apart."]


def test_a_rare_remark_does_not_make_its_row_typical(shell):
    shell.write("shops.csv", "staff,remark", [[1, "shut"], [4, ""], [5, ""], [6, ""], [9, "new"]])
    assert shell.json("cluster shops.csv -k 1 --features staff,remark")["typical_lines"] == [4]


def test_distances_are_on_filled_standardised_and_one_hot_columns(shell):
    shell.write("shops.csv", "staff,area,sign", SHOPS)
    facts = shell.json("cluster shops.csv -k 1 -o out.csv")
    staff = np.array([1, 3, 2, 50, 52, 54]) / np.std([1, 3, 2, 50, 52, 54])
    area = np.array([100, 100, 130, 900, 130, 700]) / np.std([100, 100, 130, 900, 700])
    signs = np.array([[1, 1, 0, 0, 0, 0], [0, 0, 1, 1, 1, 0]]) / np.sqrt(2)
    X = np.column_stack([staff, area, *signs])
    expected = np.linalg.norm(X - X.mean(axis=0), axis=1)
    assert [float(row["distance"]) for row in shell.read("out.csv")] == pytest.approx(expected)
    assert facts["inertia"] == pytest.approx(np.square(expected).sum())


@pytest.mark.parametrize("choice_rows", [1000, 40])
def test_the_number_of_clusters_is_chosen(shell, monkeypatch, choice_rows):
    monkeypatch.setattr("vecinos.workflow.tasks.cluster._DEFAULT_SAMPLE", choice_rows)
    rng = np.random.default_rng(0)
    rows = [[*rng.normal([at % 2 * 20, at // 2 % 2 * 20]), at % 4] for at in range(80)]
    shell.write("corners.csv", "x,y,corner", rows)
    facts = shell.json("cluster corners.csv --target corner")
    assert (facts["n_clusters"], facts["adjusted_rand"], facts["features"]) == (4, 1, ["x", "y"])


def test_cosine_groups_by_direction(shell):
    shell.write("rays.csv", "x,y", [[1, 0], [100, 0], [0, 1], [0, 100]])
    a, b, c, d = (row["cluster"] for row in shell.table("cluster rays.csv -k 2 --metric cosine"))
    assert a == b != c == d


def test_a_saved_model_assigns_alike_and_warns_of_far_rows(shell):
    shell.write("shops.csv", "staff,area,sign", SHOPS)
    fitted = shell.table("cluster shops.csv -k 2 --save m")
    assert shell.table("predict m shops.csv") == fitted
    assert "warning" not in shell.ok("predict m shops.csv").err
    shell.write("new.csv", "staff,area,sign", [[2, 110, "red"], [9000, 110, "red"]])
    assert "no cluster really fits 1 row (line 3)" in shell.ok("predict m new.csv").err


def test_a_library_warning_is_one_plain_line(shell):
    shell.write("twins.csv", "x", [[1.5], [1.5], [1.5], [7], [7]])
    err = shell.ok("cluster twins.csv -k 3").err
    assert len([line for line in err.splitlines() if "distinct" in line]) == 1
    assert all(line.startswith(("note: ", "warning: ")) for line in err.splitlines())


def test_a_wide_table_shows_the_features_that_part_the_clusters(shell):
    rng = np.random.default_rng(0)
    rows = [[*rng.normal(size=14), at % 2 * 100 + rng.normal()] for at in range(60)]
    shell.write("wide.csv", ",".join(f"c{at}" for at in range(15)), rows)
    out = shell.ok("cluster wide.csv -k 2 --no-scale").out
    header = next(line.split() for line in out.splitlines() if line.startswith("  cluster"))
    assert (header[2], len(header)) == ("c14", 12)


def test_a_column_of_classes_among_the_features_is_pointed_out(shell, blobs):
    assert "give it to --target" in shell.ok("cluster train.csv -k 3").err
    assert "warning" not in shell.ok("cluster train.csv -k 3 --target class").err


@pytest.mark.parametrize("steps", [1, 2, 50])
def test_the_centres_shown_are_those_after_the_last_step(shell, steps):
    X = np.random.default_rng(4).normal(size=(60, 2)) * [1, 300] + [5, 0]
    centres = X[:3]
    shell.write("t.csv", "x,y", X.tolist())
    start = " ".join(f"--centre={x},{y}" for x, y in centres)
    for _ in range(steps):
        nearest = np.square((X[:, None] - centres) / X.std(axis=0)).sum(axis=2).argmin(axis=1)
        centres = np.array([X[nearest == at].mean(axis=0) for at in range(3)])
    shown = shell.json(f"cluster t.csv {start} --max-iter {steps} --tol 0")["centres"]
    assert np.array([[*centre.values()] for centre in shown]) == pytest.approx(centres)
