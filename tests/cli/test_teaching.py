"""What a class needs from the commands: exercises done by hand, error tables and pictures."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

from vecinos import KMeans, MinimumDistanceClassifier, TableModel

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


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{CLUSTER} -k 3", "with 2 starting centres, give -k 2"),
        (f"{CLUSTER} --centre 1,5,2", "one number for each of 'x'"),
        (f"{CLUSTER} --centre 1,", "--centre has '' where it needs a number"),
        (f"{CLUSTER} --centre 1,nan", "'nan'"),
        (f"{CLUSTER} --init random", "only one of them"),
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
