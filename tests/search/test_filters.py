"""`where=` gives the answer of a search among the rows that it keeps."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from tests.reference import exhaustive
from tests.search import hard_data
from vecinos import KNeighborsClassifier, NearestNeighbors


@pytest.mark.parametrize("share", [0.004, 0.3, 0.97])
@pytest.mark.parametrize("n_queries", [1, 400])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("changed", [False, True])
def test_filters_equal_an_exhaustive_search(share, n_queries, layout, changed):
    rng = np.random.default_rng(0)
    rows, queries = hard_data.make("grid", rng, 4000, n_queries, 9, np.float32)
    search, held = NearestNeighbors(n_neighbors=4), np.ones(4000, bool)
    search.fit(layout(rows[: 3000 if changed else None]))
    if changed:  # so that ids are not positions, and there are segments and hidden rows
        held[:1800] = held[3900:] = False
        search.remove(np.arange(1800))
        search.add(layout(rows[3000:3300]))
        search.add(layout(rows[3300:]))
        search.remove(np.arange(3900, 4000))
    where = rng.random(4000) < share
    truth = np.where(where & held, exhaustive.distances(queries, rows, "euclidean"), np.inf)
    assert_array_equal(search.kneighbors(queries, where=where), exhaustive.nearest(truth, 4))
    found = search.radius_neighbors(queries, 3, return_distance=False, where=where)
    assert [ids.tolist() for ids in found] == [np.flatnonzero(row <= 3).tolist() for row in truth]


@pytest.mark.parametrize("metric", ["euclidean", "precomputed", "gower"])
@pytest.mark.parametrize("share", [0.1, 0.9])
def test_a_row_is_left_out_of_its_own_filtered_search(metric, share):
    rng = np.random.default_rng(0)
    rows, where = rng.random((300, 1)), rng.random(300) < share
    truth = exhaustive.distances(rows, rows, "euclidean")
    model = KNeighborsClassifier(3, metric=metric).fit(
        truth if metric == "precomputed" else rows, where
    )
    expected = exhaustive.nearest(np.where(where & ~np.eye(300, dtype=bool), truth, np.inf), 3)
    assert_array_equal(model.kneighbors(where=where)[1], expected[1])


def test_too_few_rows_and_bad_masks_are_named():
    search = NearestNeighbors(n_neighbors=2).fit([[1], [2], [3]])
    with pytest.raises(ValueError, match="n_neighbors = 2, but where leaves only 1"):
        search.kneighbors([[0]], where=[True, False, False])
    assert search.radius_neighbors([[0]], 9, where=[False] * 3)[1][0].tolist() == []
    for where in ([0, 1, 2], [True, False], [True, None, False]):
        with pytest.raises(ValueError, match="True or False for each of the 3 ids"):
            search.kneighbors([[0]], where=where)
