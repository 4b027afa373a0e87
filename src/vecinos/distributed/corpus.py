"""Training rows sharded over the workers, and the graphs that take queries to them.

Each thread of each worker takes a block of queries through its own shards in turn, so that every
shard is searched within the best distances so far. These lanes run side by side, and their lists
are merged by (distance, row). Which shards share a lane therefore never changes an answer.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, product, starmap
from operator import attrgetter
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from vecinos.distributed.chunks import check_not_empty, each_chunk, refuse
from vecinos.distributed.shards import (
    CheckTargets,
    Visit,
    edges_in_shard,
    load_shard,
    merge,
    search_shard,
    sum_ties,
)
from vecinos.distributed.tasks import (
    Lane,
    Task,
    add,
    combined,
    compute,
    from_each,
    lanes,
    lanes_by_part,
    persist,
    stacked,
    task,
)
from vecinos.metrics.base import Metric
from vecinos.metrics.fitting import Distance, declared
from vecinos.neighbors.tie_groups import Grouping
from vecinos.neighbors.validation import check_values
from vecinos.runtime.threads import thread_count
from vecinos.search.corpus import Corpus
from vecinos.search.radius import check_radius

Work = Callable[..., Any]  # to be done on a worker


class Queries(NamedTuple):
    """Blocks of prepared `HeldRows`. With `are_shards`, each row is left out of its own search."""

    blocks: list[Task]
    sizes: Sequence[float]
    n_jobs: int | None
    lazy: bool = True
    are_shards: bool = False

    def answer(self, parts: list[Task], dtype: DTypeLike, *widths: int) -> Any:
        """One array from a part for each block: lazy if the queries were."""
        if self.lazy:
            return stacked(parts, self.sizes, dtype, *widths)
        return np.concatenate(compute(parts))


class ShardedCorpus:
    """A shard for each chunk of some aligned arrays. The client knows only their sizes."""

    def __init__(
        self,
        estimator: Any,
        X: da.Array,
        y: da.Array | None = None,
        sample_weight: da.Array | None = None,
        check: CheckTargets = check_values,
    ) -> None:
        thread_count(estimator.n_jobs)
        algorithm = getattr(estimator, "algorithm", "auto")
        self.metric = _fixed_metric(estimator, X.shape[1], algorithm)
        settings = {"metric": self.metric, "algorithm": algorithm, "check": check}
        self.shards = persist(each_chunk(load_shard, X, y, sample_weight, **settings))
        self.sizes: list[int] = from_each(self.shards, len)
        self.starts = [0, *accumulate(self.sizes)]
        check_not_empty(len(self))

    def __len__(self) -> int:
        return self.starts[-1]

    @property
    def filled(self) -> dict[int, Task]:
        """The shards that have rows, by number."""
        return {number: shard for number, shard in enumerate(self.shards) if self.sizes[number]}

    def revise(self, change: Work, **constants: Any) -> None:
        self.shards = persist([task(change, shard, **constants) for shard in self.shards])

    def own_queries(self, n_jobs: int | None) -> Queries:
        blocks = [task(attrgetter("rows"), shard) for shard in self.shards]
        return Queries(blocks, self.sizes, n_jobs, are_shards=True)

    def visit(
        self, lane: Lane, work: Work, shard: int, queries: Queries, block: int, *inputs: Task
    ) -> Task:
        """A task `work(shard, block, *inputs, visit)`."""
        visit = Visit(self.starts[shard], queries.are_shards and shard == block, queries.n_jobs)
        return lane.task(work, self.shards[shard], queries.blocks[block], *inputs, visit=visit)

    def nearest(self, queries: Queries, k: int) -> list[Task]:
        """The `Neighborhoods` of each block."""
        return self._through_shards(queries, partial(search_shard, k=k), merge)

    def tie_totals(self, queries: Queries, found: list[Task], grouping: Grouping) -> list[Task]:
        """For each block, the summed totals of the rows tied with a query's last neighbour."""
        return self._through_shards(queries, partial(sum_ties, grouping=grouping), add, found)

    def _through_shards(
        self, queries: Queries, improve: Work, combine: Work, *by_block: list[Task]
    ) -> list[Task]:
        def through(lane: Lane, block: int) -> Task:
            inputs, so_far = [each[block] for each in by_block], None
            for shard in lane.parts:
                so_far = self.visit(lane, improve, shard, queries, block, *inputs, so_far)
            return so_far

        routes, blocks = lanes(self.filled), range(len(queries.blocks))
        return [combined(combine, [through(lane, block) for lane in routes]) for block in blocks]

    def within(self, queries: Queries, radius: Any) -> Any:
        """The `as_edges` from all the queries to all the rows, computed now."""
        sizes, shards, lane_of = queries.sizes, [*self.filled], lanes_by_part(self.filled)
        if np.ndim(radius) and np.isnan(sum(sizes)):
            sizes = from_each(queries.blocks, len)
        radii = check_radius(radius, self.metric, int(sum(sizes)) if np.ndim(radius) else 1)
        by_block = np.split(radii, np.cumsum(sizes)[:-1]) if radii.ndim else [radii] * len(sizes)
        blocks = shards if queries.are_shards else range(len(sizes))
        pairs = [*product(shards, blocks)]
        if queries.are_shards and self.metric.is_symmetric and not radii.ndim:
            pairs = [*zip(shards, shards, strict=True), *meetings(shards)]

        def search(shard: int, block: int) -> Task:
            work = partial(edges_in_shard, radius=by_block[block])
            return self.visit(lane_of[shard], work, shard, queries, block)

        edges = dict(zip(pairs, compute([*starmap(search, pairs)]), strict=True))
        for shard, block in product(shards, blocks):
            if (shard, block) not in edges:  # one search serves both of a pair
                edges[shard, block] = edges[block, shard].T.tocsr()
        rows = [[edges[shard, block] for shard in shards] for block in blocks]
        return sparse.block_array(rows, format="csr")


def meetings(shards: list[int]) -> Iterator[tuple[int, int]]:
    """Each pair once, in rounds in which no shard meets twice. Each is at home in about half."""
    count = len(shards)
    for total in range(count):
        for first in range(count):
            if first < (second := (total - first) % count):
                pair = shards[first], shards[second]
                yield pair if (first + second) % 2 else (pair[1], pair[0])


def _fixed_metric(estimator: Any, n_columns: int, algorithm: str) -> Metric:
    """The estimator's distance, which must be one that learns nothing from the rows."""
    name, weights = estimator.metric, estimator.feature_weights
    if isinstance(weights, str):
        refuse(f"feature_weights={weights!r}", "Learn them on a sample, and pass the array.")
    if estimator.categorical_features is not None:
        refuse("categorical_features", "Encode the categories as numbers first.")
    kind = declared(name)
    if (kind.is_pairwise or kind.learnt) and not isinstance(name, Metric):
        refuse(f"metric={name!r}", "It depends on all the training rows at once.")
    distance = Distance.of(estimator, weights)
    metric = Corpus(np.zeros((1, n_columns)), None, distance, algorithm).metric
    if metric.learnt and metric is not name:
        advice = f"Give {' or '.join(kind.params)} in metric_params."
        refuse(f"metric={name!r}, which learns from all the rows,", advice)
    return metric
