"""A metric that this one file adds works in search, in model files and on the command line."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vecinos
from vecinos.cli import main
from vecinos.metrics.base import METRICS
from vecinos.metrics.dense import DenseMetric, LowerBound, Norm
from vecinos.runtime.jit import inline
from vecinos.search.choice import build_index


@pytest.fixture(scope="module", autouse=True)
def _metrics():
    class Lorentzian(DenseMetric):
        """In NumPy alone, and so searched exhaustively."""

        name, aliases = "lorentzian", ("logarithmic",)

        @staticmethod
        def distances(formula, a, b):
            return (formula.weights * np.log1p(np.abs(a - b))).sum(axis=-1)

    class Taxi(DenseMetric):
        """Compiled, and never below the Manhattan distance. Going down costs double."""

        name = "taxi"

        @property
        def lower_bound(self):
            return LowerBound(Norm.MANHATTAN, self.formula.weights)

        @staticmethod
        @inline
        def distance(formula, a, b):
            total = 0.0
            for at in range(len(a)):
                total += formula.weights[at] * abs(a[at] - b[at]) * (1 + (b[at] < a[at]))
            return total

    yield
    del METRICS["lorentzian"], METRICS["taxi"]


TRUTH = {
    "lorentzian": lambda steps: np.log1p(np.abs(steps)).sum(axis=2),
    "taxi": lambda steps: np.where(steps < 0, -2 * steps, steps).sum(axis=2),
}


@pytest.mark.parametrize(("name", "index"), [("lorentzian", "Exhaustive"), ("taxi", "Automatic")])
def test_search_and_saving(name, index, tmp_path):
    X = np.random.default_rng(0).standard_normal((3000, 3))
    truth = TRUTH[name](X - X[:500, None])
    vecinos.save(vecinos.NearestNeighbors(metric=name).fit(X), tmp_path / "model")
    distances, ids = vecinos.load(tmp_path / "model").kneighbors(X[:500])
    assert_array_equal(ids, truth.argsort(axis=1)[:, :5])
    assert_allclose(distances, np.sort(truth, axis=1)[:, :5])
    assert type(build_index(METRICS[name](3), X)).__name__ == f"{index}Index"


def test_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # The query is nearer the first row under any norm of 1 or more.
    (tmp_path / "train.csv").write_text(
        "a,b,kind\n3.5,3.5,x\n0.5,9.5,y\n40.5,41.5,x\n50.5,51.5,y\n"
    )
    (tmp_path / "new.csv").write_text("a,b\n0.5,0.5\n")
    options = "--metric logarithmic --no-scale -k 1 --folds 0 --save model.vecinos"
    assert main(f"classify train.csv {options}".split()) == 0
    capsys.readouterr()
    assert main(["predict", "model.vecinos", "new.csv", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["predictions"] == ["y"]
