"""Training rows sharded over the workers, and the graphs that take queries to them.

Each thread of each worker takes a block of queries through its own shards in turn, so that every
shard is searched within the best distances so far. These lanes run side by side, and their lists
are merged by (distance, row). Which shards share a lane therefore never changes an answer.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from operator import attrgetter
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from vecinos.distributed.chunks import check_not_empty, each_chunk, refuse
from vecinos.distributed.shards import (
    CheckTargets,
    edges_in_shard,
    load_shard,
    merge,
    prepared,
    search_shard,
    sum_ties,
)
from vecinos.distributed.tasks import (
    Lane,
    Task,
    add,
    combined,
    compute,
    lanes,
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


class Queries(NamedTuple):
    """Blocks of prepared `HeldRows`. With `are_shards`, each row is left out of its own search."""

    blocks: list[Task]
    sizes: Sequence[float]
    are_shards: bool
    lazy: bool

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
        self.sizes: list[int] = compute([task(len, shard) for shard in self.shards])
        self.starts = [0, *accumulate(self.sizes)]
        check_not_empty(len(self))

    def __len__(self) -> int:
        return self.starts[-1]

    def _filled(self) -> dict[int, Task]:
        return {number: shard for number, shard in enumerate(self.shards) if self.sizes[number]}

    def summaries(self, summarize: Callable[..., Any]) -> dict[int, Any]:
        """A small summary of each shard that has rows, by the number of its first row."""
        filled = self._filled()
        parts = compute([task(summarize, shard) for shard in filled.values()])
        return {self.starts[at]: summary for at, summary in zip(filled, parts, strict=True)}

    def revise(self, change: Callable[..., Any], **constants: Any) -> None:
        self.shards = persist([task(change, shard, **constants) for shard in self.shards])

    def own_queries(self) -> Queries:
        blocks = [task(attrgetter("rows"), shard) for shard in self.shards]
        return Queries(blocks, self.sizes, are_shards=True, lazy=True)

    def queries(self, X: da.Array, lazy: bool) -> Queries:
        return Queries(each_chunk(prepared, X, metric=self.metric), X.chunks[0], False, lazy)

    def nearest(self, queries: Queries, k: int, n_jobs: int | None) -> list[Task]:
        """The `Neighborhoods` of each block."""

        def step(lane: Lane, shard: int, block: int, so_far: Task | None) -> Task:
            inputs = self.shards[shard], queries.blocks[block], so_far
            start, is_own = self.starts[shard], queries.are_shards and shard == block
            return lane.task(search_shard, *inputs, k=k, start=start, is_own=is_own, n_jobs=n_jobs)

        return self._through_shards(len(queries.blocks), step, merge)

    def within(self, queries: Queries, radius: Any, n_jobs: int | None) -> Any:
        """The `as_edges` from all the queries to all the rows, computed now."""
        sizes, lane_of = list(queries.sizes), self.lanes_by_shard()
        if np.ndim(radius) and np.isnan(sum(sizes)):
            sizes = compute([task(len, block) for block in queries.blocks])
        radii = check_radius(radius, self.metric, int(sum(sizes)) if np.ndim(radius) else 1)
        by_block = np.split(radii, np.cumsum(sizes)[:-1]) if radii.ndim else [radii] * len(sizes)

        def edges(block: int, shard: int) -> Task:
            inputs = self.shards[shard], queries.blocks[block]
            is_own = queries.are_shards and shard == block
            return lane_of[shard].task(
                edges_in_shard, *inputs, radii=by_block[block], is_own=is_own, n_jobs=n_jobs
            )

        parts = [[edges(block, shard) for shard in sorted(lane_of)] for block in range(len(sizes))]
        return sparse.block_array(compute(parts), format="csr")

    def lanes_by_shard(self) -> dict[int, Lane]:
        """For each shard that has rows, a lane on the worker that holds it."""
        return {shard: lane for lane in lanes(self._filled()) for shard in lane.parts}

    def tie_totals(
        self, queries: Queries, found: list[Task], grouping: Grouping, n_jobs: int | None
    ) -> list[Task]:
        """For each block, the summed totals of the rows tied with a query's last neighbour."""

        def step(lane: Lane, shard: int, block: int, so_far: Task | None) -> Task:
            inputs = self.shards[shard], queries.blocks[block], found[block], so_far
            is_own = queries.are_shards and shard == block
            return lane.task(sum_ties, *inputs, grouping=grouping, is_own=is_own, n_jobs=n_jobs)

        return self._through_shards(len(queries.blocks), step, add)

    def _through_shards(
        self,
        n_blocks: int,
        step: Callable[[Lane, int, int, Task | None], Task],
        combine: Callable[..., Any],
    ) -> list[Task]:
        def through(lane: Lane, block: int) -> Task:
            so_far = None
            for shard in lane.parts:
                so_far = step(lane, shard, block, so_far)
            return so_far

        routes = lanes(self._filled())
        return [
            combined(combine, [through(lane, block) for lane in routes])
            for block in range(n_blocks)
        ]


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
    metric = Corpus(
        np.zeros((1, n_columns)), None, Distance.of(estimator, weights), algorithm
    ).metric
    if metric.learnt and metric is not name:
        advice = f"Give {' or '.join(kind.params)} in metric_params."
        refuse(f"metric={name!r}, which learns from all the rows,", advice)
    return metric
