"""The donors of a missing cell: the k nearest rows that have its column."""

import math
from collections.abc import Iterator

import numpy as np

from vecinos.neighbors.neighborhoods import SLOTS_AT_ONCE
from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.progress import batches
from vecinos.search.corpus import Corpus
from vecinos.search.index import Neighbors

_LEAST_SHARE = 0.1  # of donors; a column that has fewer is left to searches of its own


def find_donors(
    corpus: Corpus, cells: Floats, wanted: Bools, k: int, threads: int, verbose: bool
) -> Iterator[tuple[Ints, int, Neighbors]]:
    """Some rows, a column in which their cells are `wanted`, and their donors for it.

    One search for somewhat more than k rows serves all the columns. Only a cell that has too few
    donors among those is searched again, among its column's donors alone.
    """
    receivers, has_value = np.flatnonzero(wanted.any(axis=1)), ~np.isnan(corpus.table).T
    n_donors = has_value.sum(axis=1)
    share = n_donors.min(where=wanted.any(axis=0), initial=len(corpus)) / len(corpus)
    width = min(len(corpus), math.ceil((k + 3 * math.sqrt(k) + 2) / max(share, _LEAST_SHARE)))
    for part in batches(len(receivers), max(1, SLOTS_AT_ONCE // width), verbose):
        rows = receivers[part]
        queries = corpus.metric.prepare(cells[rows])
        wide = corpus.nearest(queries, width, threads=threads)
        for at in np.flatnonzero(wanted[rows].any(axis=0)).tolist():
            lacking, count = np.flatnonzero(wanted[rows, at]), min(k, int(n_donors[at]))
            is_donor = has_value[at, wide.rows[lacking]]
            slots = lacking[:, None], np.argsort(~is_donor, axis=1, kind="stable")[:, :count]
            distances, donors = wide.distances[slots], wide.rows[slots]
            if (is_short := is_donor.sum(axis=1) < count).any():
                again = queries[lacking[is_short]]
                found = corpus.nearest(again, count, threads=threads, where=has_value[at])
                distances[is_short], donors[is_short] = found
            yield rows[lacking], at, Neighbors(distances, donors)
