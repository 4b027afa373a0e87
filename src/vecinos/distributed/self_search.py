"""Each row's neighbours among all the shards, with one search for each pair of shards.

Every shard first searches itself. Then the shards meet in pairs, in the rounds of a tournament, so
that each meeting starts from the best lists so far. The metric must be symmetric.
"""

from functools import partial
from operator import itemgetter

import numpy as np

from vecinos.distributed.corpus import Queries, ShardedCorpus, meetings
from vecinos.distributed.held_rows import HeldRows
from vecinos.distributed.shards import Shard, merge, numbered_from, search_shard
from vecinos.distributed.tasks import Graph, Task, lanes_by_part, shared, task_threads
from vecinos.neighbors.neighborhoods import Neighborhoods
from vecinos.runtime.arrays import Floats, Ints
from vecinos.search.choice import build_index
from vecinos.search.heap import NO_ROW, Skip, empty_heap, offer_pairs, sort_heaps

_SERVED = 0.95  # the share of a shard's rows whose limits the one search covers
_ROOM = 4  # slots of that search for each neighbour that is wanted


def nearest_others(corpus: ShardedCorpus, queries: Queries, k: int) -> list[Task]:
    """As `ShardedCorpus.nearest` on the shards' own rows, which must have no targets."""
    shards, blocks, starts = corpus.shards, queries.blocks, corpus.starts
    lane_of = lanes_by_part(corpus.filled)
    nothing = _as_lists(np.empty((0, k)), np.empty((0, k), np.int64), 0)
    found = [shared(nothing)] * len(shards)
    for at, lane in lane_of.items():
        found[at] = corpus.visit(lane, partial(search_shard, k=k), at, queries, at, None)
    graph = Graph([*shards, *blocks, *found])
    lists = [each.key for each in found]
    for home, away in meetings(sorted(lane_of)):
        meet = partial(_meet, starts=(starts[home], starts[away]), n_jobs=queries.n_jobs)
        both = graph.add(
            lane_of[home], meet, shards[home].key, blocks[away].key, lists[home], lists[away]
        )
        for side, at in enumerate((home, away)):
            lists[at] = graph.add(lane_of[home], itemgetter(side), both)
    return graph.tasks(lists)


def _meet(
    home: Shard,
    away: HeldRows,
    at_home: Neighborhoods,
    of_away: Neighborhoods,
    *,
    starts: tuple[int, int],
    n_jobs: int | None,
) -> tuple[Neighborhoods, Neighborhoods]:
    """Improve both shards' lists.

    The visitors search far enough to find the home rows that want them too. Only two kinds of pair
    are left to search from the other side: those of a home row whose limit is farther still, and
    those of a visitor whose list filled up short of that radius.
    """
    k, threads, limits = at_home.k, task_threads(n_jobs), at_home.distances[:, -1]
    radius = np.quantile(limits, _SERVED, method="lower")
    radii = np.maximum(of_away.distances[:, -1], radius)
    is_served, heap = limits <= radius, empty_heap(limits, k, False, Skip())

    def search_back(queries: Ints, among: Ints) -> None:
        if len(queries) and len(among):
            part = visitors if len(among) == len(away) else visitors[among]
            index = build_index(home.metric, part, home.algorithm)
            rest = index.nearest(rows[queries], k, threads=threads, radius=limits[queries])
            pairs = np.nonzero(rest.rows != NO_ROW)
            offer_pairs(heap, queries[pairs[0]], among[rest.rows[pairs]], rest.distances[pairs])

    with away as visitors, home.rows as rows:
        found = home.search(
            lambda index: index.nearest(visitors, _ROOM * k, threads=threads, radius=radii)
        )
        is_found = found.rows != NO_ROW
        is_cut = is_found[:, -1] & (found.distances[:, -1] <= radius)
        pairs = np.nonzero(is_found & ~is_cut[:, None] & is_served.take(found.rows, mode="clip"))
        offer_pairs(heap, found.rows[pairs], pairs[0].copy(), found.distances[pairs])
        search_back(np.flatnonzero(is_served), np.flatnonzero(is_cut))
        search_back(np.flatnonzero(~is_served), np.arange(len(away)))
    sort_heaps(heap.distances, heap.rows)
    return (
        merge(at_home, _as_lists(heap.distances, heap.rows, starts[1])),
        merge(of_away, _as_lists(found.distances, found.rows, starts[0])),
    )


def _as_lists(distances: Floats, rows: Ints, start: int) -> Neighborhoods:
    return Neighborhoods(distances, numbered_from(start, rows), np.empty((*rows.shape, 0)))
