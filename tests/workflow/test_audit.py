import numpy as np
import polars as pl
import pytest

import vecinos
from vecinos import audit
from vecinos.cli.demo import PENGUINS
from vecinos.workflow.checks.extreme_values import separate_batch

KINDS = ["duplicates", "outliers", "suspects", "overlap", "leaks"]


def blobs(n=300, seed=0):
    rng = np.random.default_rng(seed)
    side = np.arange(n) % 2
    X = (rng.uniform(-1.5, 1.5, (n, 4)) + 2.5 * side[:, None]) * [1, 100, 0.01, 1]
    columns = dict(zip("abcd", X.T, strict=True))
    return pl.DataFrame(
        columns | {"shop": rng.choice(["n", "s"], n), "y": np.take(["p", "q"], side)}
    )


def changed(frame, row, **cells):
    return frame.with_columns(
        frame[name].clone().scatter(row, cell) for name, cell in cells.items()
    )


def details(found, kind):
    return [(f["row"], f["column"], f["detail"]) for f in found["findings"] if f["finding"] == kind]


def test_a_clean_table_has_no_finding():
    found = audit(blobs(), target="y", against=blobs(100, seed=1))
    assert [found.to_dict()[kind] for kind in KINDS] == [[]] * 5
    assert found.to_frame().is_empty()


def test_copies_and_near_copies_are_grouped_and_told_apart():
    frame = blobs()
    near = changed(frame[7], 0, b=frame["b"][7] + 1)
    frame = pl.concat([frame, near, frame[9], changed(frame[9], 0, y="p")])
    found = audit(frame, target="y").to_dict()
    assert found["duplicates"] == [[9, 301, 302], [7, 300]]
    said = {row: text for row, _, text in details(found, "duplicate row")}
    assert [said[row].partition(", ")[2] for row in (300, 301, 302)] == [
        "but for 'b'",
        "",
        "but for 'y'",
    ]


def test_near_copies_are_found_among_rows_that_lie_along_curves():
    rng = np.random.default_rng(0)
    starts, steps = rng.normal(size=(2, 100, 1, 10))
    places = np.cumsum(rng.uniform(0.05, 0.3, (100, 8, 1)), axis=1)
    X = (starts + places * steps).reshape(-1, 10)
    assert audit(pl.DataFrame(X)).to_dict()["duplicates"] == []
    X = np.vstack([X, X[:80:8] + rng.normal(0, 0.008, (10, 10))])
    assert audit(pl.DataFrame(X)).to_dict()["duplicates"] == [[8 * n, 800 + n] for n in range(10)]


def test_rows_that_agree_in_a_few_categories_are_no_duplicates():
    frame = blobs().select("shop", "y", id=pl.format("c{}", pl.int_range(300)))
    with pytest.warns(UserWarning, match="too few to tell rows apart"):
        assert audit(pl.concat([frame, frame[7]])).to_dict()["duplicates"] == [[7, 300]]


def test_a_missing_cell_makes_neither_a_duplicate_nor_an_outlier():
    frame = changed(changed(blobs(), 3, a=None, b=None, c=None), 8, d=None)
    found = audit(pl.concat([frame, frame[8]]), target="y").to_dict()
    assert (found["duplicates"], found["outliers"]) == ([[8, 300]], [])


def test_outliers_come_worst_first_with_their_cells():
    found = audit(changed(changed(blobs(), 5, c=0.13), 40, b=1e6), target="y").to_dict()
    assert [(row, name) for row, name, _ in details(found, "outlier")] == [(40, "b"), (5, "c")]
    assert (found["outliers"], found["duplicates"]) == ([40, 5], [])


def test_wrong_labels_are_found_among_rows_with_none():
    frame = changed(changed(blobs(), [0, 1, 2], y=None), [10, 21], y=["q", "p"])
    assert sorted(audit(frame, target="y").to_dict()["suspects"]) == [10, 21]


@pytest.mark.parametrize("size", [1, 2, 3, 8, 30])
def test_a_rare_class_is_not_doubted_whether_scattered_or_together(size):
    frame = blobs()
    for rows in np.arange(size), np.argsort(frame["a"].to_numpy())[:size]:
        suspects = audit(changed(frame, rows, y="rare"), target="y").to_dict()["suspects"]
        assert len({*suspects} & {*rows}) <= size // 10


def test_a_leak_is_named_and_has_a_row_in_the_table_of_findings():
    found = audit(blobs().with_columns(state=pl.col("y") + "!"), target="y")
    assert found.to_dict()["leaks"] == ["state"]
    assert found.to_frame().select("a", "finding", "column").rows() == [
        (None, "leaking column", "state")
    ]


def test_a_quantity_has_leaks_but_no_doubtful_labels():
    found = audit(blobs().with_columns(twice=2 * pl.col("a")), target="a").to_dict()
    assert (found["leaks"], found["suspects"]) == (["twice"], [])


def test_shared_rows_come_nearest_first_whatever_the_other_tables_columns():
    frame = changed(blobs(), 50, b=1e6)
    near = changed(frame[7], 0, b=frame["b"][7] + 1)
    test = pl.concat([blobs(40, seed=1), near, frame[50]]).select("shop", "d", "c", "b", "a")
    assert audit(frame, target="y", against=test).to_dict()["overlap"] == [50, 7]


@pytest.mark.parametrize("n_categories", [3, 250])
def test_rows_of_categories_with_missing_cells_are_shared(n_categories):
    frame = blobs(600).with_columns(town=pl.format("t{}", pl.int_range(600) % n_categories))
    frame = changed(frame, 4, a=None)
    assert audit(frame, against=frame[[4, 9]]).to_dict()["overlap"] == [4, 9]


def test_documents_are_compared_as_text():
    rng = np.random.default_rng(0)
    words = {"pets": "cat dog bird fish paw tail fur bark", "food": "rice soup bread jam tea pie"}
    rows = [(" ".join(rng.choice(its.split(), 30)), y) for y, its in [*words.items()] * 20]
    rows += [(rows[0][0].upper(), "pets"), ("jam pie soup and a tea with bread and rice", "pets")]
    found = audit(pl.DataFrame(rows, ["note", "y"], orient="row"), target="y").to_dict()
    assert (found["duplicates"], found["suspects"]) == ([[0, 40]], [41])


@pytest.mark.parametrize("rows", [[1.5, 1.5], [1.5, 2.5], [1.5] * 4])
def test_the_smallest_and_dullest_tables(rows):
    frame = pl.DataFrame({"^x$": rows, "y": ["a", "b"] * (len(rows) // 2)})
    found = audit(frame, target="y", against=frame[:1])
    assert found.to_dict()["duplicates"] == [[*range(len(rows))]] * (len({*rows}) == 1)
    assert len(found.to_frame()) == len(found.to_dict()["findings"])


def test_a_table_of_one_row_many_times_has_no_outlier():
    with pytest.warns(UserWarning, match="too few"):
        found = audit(pl.DataFrame({"^x$": [1.5] * 40})).to_dict()
    assert (found["duplicates"], found["outliers"]) == ([[*range(40)]], [])


def test_the_report_shows_users_text_as_text(tmp_path):
    frame = changed(blobs(), 40, b=1e6, shop="<b>n")
    audit(frame).to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "where the rest run from" in page
    assert "&lt;b&gt;n" in page


def test_penguins_raise_no_alarm_but_for_a_label_or_two():
    found = audit(PENGUINS, target="class").to_dict()
    assert found["duplicates"] == found["outliers"] == found["leaks"] == []
    assert len(found["suspects"]) <= 2


def test_flipped_labels_of_banking77_come_first(data_dir):
    frame, rng = pl.read_csv(data_dir / "text-banking77-train.csv"), np.random.default_rng(0)
    classes, y = np.unique(frame["class"].to_numpy(), return_inverse=True)
    flipped = rng.choice(len(y), 500, replace=False)
    y[flipped] = (y[flipped] + rng.integers(1, 77, 500)) % 77
    X = vecinos.TextEncoder().fit_transform(frame["text"].to_list())
    edited = vecinos.WilsonEditing(metric="cosine").fit(X, y).suspects_.row
    frame = frame.with_columns(pl.Series("class", classes[y].tolist()))
    audited = audit(frame, target="class").to_dict()["suspects"]
    assert np.isin(edited[:100], flipped).mean() >= 0.95
    assert np.isin(audited[:100], flipped).mean() >= 0.95


def test_a_column_of_vectors_needs_no_other(tmp_path):
    vectors = np.random.default_rng(3).normal(size=(80, 12))
    vectors[[20, 41]] = vectors[7], vectors[9] + 1e-4
    found = audit(frame := pl.DataFrame({"v": vectors}), against=frame[[50]])
    assert (found.to_dict()["duplicates"], found.to_dict()["overlap"]) == ([[7, 20], [9, 41]], [50])
    found.to_html(tmp_path / "page.html")
    assert len(found.to_frame()) == 5


@pytest.mark.parametrize("copied", [0.2, 0.34, 0.5, 1])
@pytest.mark.parametrize(("width", "times"), [(3, 1), (8, 1), (5, 3)])
def test_near_copies_are_found_however_many_rows_have_them(copied, width, times):
    rng, size = np.random.default_rng(1), int(200 * copied)
    X = rng.normal(size=(200, width))
    copies = [X[:size] + rng.normal(0, 0.001, (size, width)) for _ in range(times)]
    groups = audit(pl.DataFrame(np.vstack([X, *copies]))).to_dict()["duplicates"]
    assert groups == [[row, *range(200 + row, 200 + times * size, size)] for row in range(size)]


@pytest.mark.parametrize("size", [7, 25, 70])
@pytest.mark.parametrize(
    ("spread", "convert"),
    [
        (0.05, lambda x: x / 2.54),
        (0.4, lambda x: x / 1000),
        (0.2, lambda x: x * 60),
        (0.1, np.negative),
    ],
)
def test_a_batch_in_another_unit_is_listed_whole(size, spread, convert):
    values = np.random.default_rng(2).lognormal(5, spread, 400)
    values[100 : 100 + size] = convert(values[100 : 100 + size])
    found = details(audit(blobs(400).with_columns(v=values)).to_dict(), "outlier")
    strays = [row for row, name, detail in found if name == "v" and "the rest run" in detail]
    assert sorted(strays) == [*range(100, 100 + size)]


def test_long_tails_flags_and_two_large_groups_hold_no_stray_batch():
    rng = np.random.default_rng(0)
    for _ in range(50):
        groups = rng.normal(100 * (np.arange(300) % 3 == 0))
        tails = rng.lognormal(0, 2, 300), rng.exponential(1, 300), rng.standard_t(3, 300)
        for values in *tails, groups, rng.poisson(0.3, 300), 50.0 * (rng.random(300) < 0.1):
            assert not len(separate_batch(values))


@pytest.mark.parametrize("job", [audit, vecinos.fill])
def test_progress_is_shown_only_if_asked(job, capsys):
    frame = changed(blobs(), 3, a=None)
    job(frame)
    assert capsys.readouterr().err == ""
    job(frame, verbose=True)
    assert "100%" in capsys.readouterr().err


def test_a_batch_in_another_unit_has_no_false_duplicates():
    rng = np.random.default_rng(0)
    mass = rng.normal(65, 9, 300).round(3) * np.repeat([1, 1000], [270, 30])
    height = np.append(rng.normal(170, 9, 270).round(3), [160, 170, 180] * 10)
    found = audit(pl.DataFrame({"height": height, "mass": mass})).to_frame()
    assert found.filter(pl.col("line") > 270)["finding"].unique().to_list() == ["outlier"]
