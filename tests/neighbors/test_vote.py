import numpy as np
import pytest

from tests.reference import vote as literal
from vecinos.neighbors.vote import NO_CLASS, new_counters, vote, vote_one


@pytest.mark.parametrize("n_classes", [4, 1000])
@pytest.mark.parametrize("scale", [1, -1, 4e307])
@pytest.mark.parametrize("k", [1, 2, 3, 4, 9])
def test_vote_equals_its_definition(k, scale, n_classes):
    rng = np.random.default_rng(k)
    distances = rng.choice([0, 1, 2**0.5, 2, 8**0.5, 18**0.5, np.inf], (500, k))
    labels = rng.integers(4, size=(500, k))
    distances[distances < np.inf] *= np.sign(scale)
    expected = [literal.vote(*pair) for pair in zip(distances, labels, strict=True)]
    distances, counters = distances * abs(scale), new_counters(n_classes)
    assert vote(distances, labels, n_classes).tolist() == expected
    assert [vote_one(counters, *pair) for pair in zip(distances, labels, strict=True)] == expected


def test_rounding_does_not_break_a_tie():
    assert vote([[0.1, 0.2, 0.15, 0.15]], [[0, 0, 1, 1]], 2) == [0]
    assert vote([[0.1, 0.2, 0.15, 0.15]], [[1, 1, 0, 0]], 2) == [0]


def test_labels_of_empty_slots_are_not_read():
    distances = [[1, np.inf, np.inf], [np.inf, np.inf, np.inf]]
    assert vote(distances, [[1, 2**60, -5]] * 2, 2).tolist() == [1, NO_CLASS]
