"""What a class needs from the commands: exercises done by hand, error tables and pictures."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

from vecinos import KMeans, MinimumDistanceClassifier, TableModel, report

ROWS = np.array([[0, 0], [0, 10], [1, 40], [4, 0], [4, 10], [6, 90], [7, 70]], float)
START = np.array([[-1.0, 0], [1, 5]])
CLUSTER = "cluster plane.csv --target class --centre -1,0 --centre 1,5"


@pytest.fixture(autouse=True)
def plane(shell):
    shell.write("plane.csv", "x,y,class", zip(*ROWS.T, "aaabbcc", strict=True))


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(("stop", "steps"), [("--max-iter 1", 1), ("--tol 1e9", 1), ("", 9)])
def test_given_centres_take_plain_steps(shell, scale, stop, steps):
    units, centres = ROWS.std(axis=0) if scale else 1, START
    for _ in range(steps):
        labels = cdist(ROWS / units, centres / units).argmin(axis=1)
        centres = np.array([ROWS[labels == at].mean(axis=0) for at in (0, 1)])
    error = np.square(cdist(ROWS / units, centres / units).min(axis=1)).sum()
    facts = shell.json(f"{CLUSTER} {stop} {'' if scale else '--no-scale'} --save m")
    assert facts["inertia"] == pytest.approx(error)
    assert TableModel.load("m").fit("plane.csv").estimator_.inertia_ == pytest.approx(error)


def test_a_frame_of_centres_is_matched_by_name(shell):
    start = pl.DataFrame({"y": START[:, 1], "x": START[:, 0]})
    model = TableModel(KMeans(2, init=start, max_iter=1), target="class").fit("plane.csv")
    assert model.estimator_.inertia_ == shell.json(f"{CLUSTER} --max-iter 1")["inertia"]
    Path("Start.csv").write_text("name;y;x\nwest;0;-1,0\neast;5;1,0\n")
    command = "cluster plane.csv --target class --init Start.csv --max-iter 1"
    assert shell.json(f"{command} --save m")["inertia"] == model.estimator_.inertia_
    assert TableModel.load("m").estimator_.init == START.tolist()
    assert "would overwrite" in shell.refusal(f"{command} -o Start.csv")
    shell.ok("fill Start.csv -o start.xlsx")
    command = command.replace("Start.csv", "start.xlsx")
    assert "would overwrite" in shell.refusal(f"{command} --workbook start.xlsx")


@pytest.mark.parametrize("init", [5, []])
def test_centres_must_be_rows(init):
    with pytest.raises(ValueError, match="some centres"):
        TableModel(KMeans(2, init=init), target="class").fit("plane.csv")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{CLUSTER} -k 3", "with 2 starting centres, give -k 2"),
        (f"{CLUSTER} --centre 1,5,2", "one number for each of 'x'"),
        (f"{CLUSTER} --centre 1,", "--centre has '' where it needs a number"),
        (f"{CLUSTER} --centre 1,nan", "'nan'"),
        (f"{CLUSTER} --init random", "only one of them"),
        ("cluster plane.csv -t class --init Absent.csv", "'Absent.csv'"),
        ("cluster plane.csv -t class --init penguins.csv", "in the starting centres"),
        ("cluster penguins.csv --centre 1,2", "need numbers"),
        (f"{CLUSTER} --figures run.jpg", ".png or .svg"),
    ],
)
def test_refusals(shell, command, cause):
    assert cause in shell.refusal(command)


def test_a_limit_on_steps_warns_of_refinement(shell):
    assert "--no-refine" in shell.ok("cluster plane.csv -t class -k 2 --max-iter 1").err


def test_listed_candidates_get_a_table_of_errors(shell):
    labels = np.array([*"aaabbcc"])
    nearest = (cdist(ROWS, ROWS) + 1e9 * np.eye(7)).argmin(axis=1)
    command = "classify plane.csv --no-scale --folds 0"
    first, _ = shell.json(f"{command} -k 1,3")["by_k"]
    error = pytest.approx((labels[nearest] != labels).mean())
    assert first == {"k": 1, "error": error, "train_error": 0}
    assert "Error by k" in shell.ok(f"{command} -k 1,3").out
    assert "by_k" not in shell.json(command)
    first, _ = shell.json("cluster plane.csv -t class -k 1-2")["by_k"]
    assert first == {"k": 1, "inertia": pytest.approx(ROWS.size), "silhouette": None}


def test_minimum_distance_explains_itself(shell):
    means = np.array([ROWS[:3].mean(axis=0), ROWS[3:5].mean(axis=0), ROWS[5:].mean(axis=0)])
    distances = cdist(ROWS, means)
    model = MinimumDistanceClassifier("mean").fit(ROWS, [*"aaabbcc"])
    told = model.explain(ROWS)
    np.testing.assert_array_equal(told.indices, distances.argsort(axis=1))
    np.testing.assert_array_equal(told.prediction, model.predict(ROWS))
    np.testing.assert_allclose(told.scores, model.predict_proba(ROWS))
    options = "--rule minimum_distance --prototype mean --no-scale --explain"
    a, b, c = distances[0]
    assert shell.table(f"classify plane.csv plane.csv {options}")[0]["neighbours"] == (
        f"prototype: b at {b:.3g}; prototype: a at {a:.3g}; prototype: c at {c:.3g}"
    )


def test_figures_are_written_one_to_a_file(shell):
    shell.ok(f"{CLUSTER} --figures run.png")
    assert {file.name: Image.open(file).format for file in Path().glob("run*")} == {
        "run-clusters.png": "PNG",
        "run-k-means-step-by-step.png": "PNG",
    }
    shell.ok("select plane.csv -m wilson:k=1,hart --figures s.svg --plot y,x")
    assert "HartCondensing" in Path("s-selection-stage-by-stage.svg").read_text("utf-8")
    assert Path("s-voronoi-cells.svg").exists()


def texts(path):
    return re.findall(r">([^<>]+)</text>", Path(path).read_text("utf-8"))


@pytest.mark.parametrize(
    "options",
    ["-k 1", "-k 3 --weights distance --feature-weights 9,1", "-k 2 --select hart --no-scale"],
)
def test_explained_rows_are_drawn_with_the_models_own_answers(shell, options):
    shell.write("new.csv", "y,x", [(0, 2), (40, 4), (None, 5)])
    rows = shell.table(f"classify plane.csv new.csv {options} --folds 0 --explain --figures e.svg")
    drawn = texts("e-new-rows-and-their-neighbours.svg")
    assert [text[-1] for text in drawn if "→" in text] == [row["prediction"] for row in rows]
    assert [text for text in drawn if "line" in text] == ["line 2", "line 3", "line 4"]
    for row in rows:
        share = f"{float(row['support']):.0%}"
        assert any(re.fullmatch(rf"{row['prediction']}: \d \({share}\)", text) for text in drawn)


def test_regions_follow_the_labels_that_a_selection_gave(shell, monkeypatch):
    calls = []
    monkeypatch.setattr(report, "plot_decision_regions", lambda *rows, **_: calls.append(rows))
    shell.write("line.csv", "x,class", enumerate("aabaaabbbbb"))
    shell.ok("select line.csv -m relabel --figures s.svg")
    assert "".join(calls[0][2]) == "aaaaaabbbbb"


@pytest.mark.parametrize("plot", ["x,y", "y,x"])
def test_the_steps_of_k_means_follow_the_chosen_axes(shell, plot):
    inertia = shell.json(f"{CLUSTER} --plot {plot} --figures run.svg")["inertia"]
    drawn = texts("run-k-means-step-by-step.svg")
    assert ",".join([text for text in drawn if text in ("x", "y")][:2]) == plot
    errors = [float(text.split()[-1]) for text in drawn if ": error" in text]
    units = ROWS.std(axis=0)
    first = np.square(cdist(ROWS / units, START / units).min(axis=1)).sum()
    assert [errors[0], errors[-1]] == pytest.approx([first, inertia], rel=1e-5)


def test_places_in_degrees_get_a_map(shell):
    shell.write("towns.csv", "lat,lon,class", zip(*ROWS.T * [[10], [1]], "aaabbcc", strict=True))
    shell.ok("classify towns.csv --metric haversine -k 1 --folds 0 --figures t.svg")
    assert [text for text in texts("t-decision-regions.svg") if text[0] == "l"] == ["lon", "lat"]
