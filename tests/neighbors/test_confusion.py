import numpy as np
import pytest
from sklearn import metrics

from vecinos.neighbors.confusion import Confusion, adjusted_rand

TRUTH, PREDICTED, COUNTS = np.random.default_rng(0).integers([[4], [5], [9]], size=(3, 60))


@pytest.mark.parametrize("counts", [None, COUNTS])
def test_the_scores_are_scikit_learns(counts):
    """The answer 4 is no class, and so a rejection."""
    ours, pairs = Confusion(range(4), TRUTH, PREDICTED, counts), (TRUTH, PREDICTED)
    weighted, by_class = {"sample_weight": counts}, {"labels": range(4), "average": None}
    assert (ours.matrix.toarray() == metrics.confusion_matrix(*pairs, **weighted)[:4]).all()
    assert ours.accuracy == pytest.approx(metrics.accuracy_score(*pairs, **weighted))
    assert ours.kappa == pytest.approx(metrics.cohen_kappa_score(*pairs, **weighted))
    assert ours.precision == pytest.approx(metrics.precision_score(*pairs, **weighted, **by_class))
    assert ours.recall == pytest.approx(metrics.recall_score(*pairs, **weighted, **by_class))


def test_the_adjusted_rand_index_from_counts():
    expected = metrics.adjusted_rand_score(TRUTH.repeat(COUNTS), PREDICTED.repeat(COUNTS))
    assert adjusted_rand(TRUTH, PREDICTED, COUNTS) == pytest.approx(expected)
    billions = np.array([3, 1, 1, 3]) * 10**9
    assert adjusted_rand(np.array([*"aabb"]), np.array([0, 1, 0, 1]), billions) == pytest.approx(
        0.25
    )
