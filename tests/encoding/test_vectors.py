import json

import numpy as np
import polars as pl
import pytest

from vecinos.encoding import vectors
from vecinos.encoding.vectors import Vectorizer, fit_vectorizer

TRAIN = pl.DataFrame({"colour": ["red", "blue", None, "red"], "size": [1.0, 2.0, 9.0, None]})
HOT = 0.5**0.5


def test_gaps_unseen_values_and_scale():
    new = pl.DataFrame({"colour": ["blue", "purple", None], "size": [None, 4.0, 5.0]})
    deviation = np.std([1, 2, 9])
    expected = [[HOT, 0, -2 / deviation], [0, 0, 0], [0, 0, 1 / deviation]]
    assert fit_vectorizer(TRAIN).transform(new) == pytest.approx(np.array(expected))
    assert fit_vectorizer(TRAIN).sources.tolist() == [0, 0, 1]


def test_steps_can_be_left_out():
    sizes = fit_vectorizer(TRAIN, scale=False, fill=False).transform(TRAIN)[:, 2]
    np.testing.assert_array_equal(sizes, [1, 2, 9, np.nan])
    sizes = fit_vectorizer(TRAIN, center=False).transform(TRAIN)[:, 2]
    assert sizes == pytest.approx(np.array([1, 2, 9, 2]) / np.std([1, 2, 9]))


@pytest.mark.parametrize("unit", [1e-300, 1, 1e299])
def test_extreme_constant_and_empty_columns(unit):
    X = np.array([[unit, 0.1, np.nan], [3 * unit, 0.1, np.nan]])
    assert fit_vectorizer(X).transform(X) == pytest.approx(np.array([[-1, 0, 0], [1, 0, 0]]))


def test_json_keeps_every_bit_and_damage_is_refused():
    vectorizer = fit_vectorizer(TRAIN)
    content = json.loads(json.dumps(vectorizer.to_json()))
    assert Vectorizer.from_json(content) == vectorizer
    for damage in (
        {"scales": [1, 0]},
        {"fills": [None]},
        {"categories": [["b", "a"], None]},
        {"x": 1},
    ):
        with pytest.raises(ValueError, match="damaged"):
            Vectorizer.from_json(content | damage)


def test_too_many_categories_are_refused(monkeypatch):
    monkeypatch.setattr(vectors, "MAX_CELLS", 11)
    with pytest.raises(ValueError, match="2 categories"):
        fit_vectorizer(TRAIN).transform(TRAIN)
