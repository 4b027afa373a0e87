"""The little of Dask's graph machinery that the estimators use."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

import dask
import dask.array as da
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.system import CPU_COUNT
from distributed import futures_of, wait
from numpy.typing import DTypeLike

from vecinos.runtime.threads import thread_count

Task = Any  # a `dask.delayed` value

_FAN_IN = 16


def task(function: Callable[..., Any], *inputs: Task | None, **constants: Any) -> Task:
    """`function(*inputs, **constants)`, later. Dask does not look inside the constants."""
    return dask.delayed(partial(function, **constants), pure=False)(*inputs)


def shared(value: Any) -> Task:
    """An input of many tasks that goes to each worker once, where a constant goes with each."""
    return dask.delayed(value, traverse=False, pure=False)


def task_threads(n_jobs: int | None) -> int:
    """Dask runs a task on every core already, so a task gets more threads only if asked."""
    return 1 if n_jobs is None else thread_count(n_jobs)


def compute(tasks: Sequence[Task]) -> list[Any]:
    return list(dask.compute(*tasks))


def from_each(parts: Iterable[Task], summarize: Callable[[Any], Any]) -> list[Any]:
    """`summarize(part)`, worked out where each part is, and brought to the client."""
    return compute([task(summarize, part) for part in parts])


def persist(tasks: Sequence[Task]) -> list[Task]:
    """Start the tasks and keep their results. A lost result is computed again."""
    return list(dask.persist(*tasks))


def combined(combine: Callable[..., Any], parts: Sequence[Task], **constants: Any) -> Task:
    """`combine(*parts)` as a tree, whose shape depends on the number of parts alone."""
    while len(parts) > 1:
        groups = (parts[start : start + _FAN_IN] for start in range(0, len(parts), _FAN_IN))
        parts = [task(combine, *few, **constants) if few[1:] else few[0] for few in groups]
    return parts[0]


def add(first: Any, *others: Any) -> Any:
    return sum(others, first)


def stacked(
    parts: Sequence[Task], sizes: Sequence[float], dtype: DTypeLike, *widths: int
) -> da.Array:
    """A Dask array with a chunk for each part. A size may be 0, or NaN if unknown."""
    name = f"vecinos-{uuid4().hex}"
    layer = {(name, at, *[0] * len(widths)): part.key for at, part in enumerate(parts)}
    graph = HighLevelGraph.from_collections(name, layer, dependencies=parts)
    return da.Array(graph, name, (tuple(sizes), *((width,) for width in widths)), dtype=dtype)


class Lane(NamedTuple):
    """Some persisted parts, by number, for one thread of the worker that holds them."""

    worker: str | None
    parts: list[int]

    def task(self, function: Callable[..., Any], *inputs: Task | None, **constants: Any) -> Task:
        """A task that prefers this worker, so that its other inputs travel and the part stays."""
        if self.worker is None:
            return task(function, *inputs, **constants)
        with dask.annotate(workers=[self.worker], allow_other_workers=True):
            return task(function, *inputs, **constants)


class Graph:
    """Many interdependent tasks as one layer. Each `task` would copy the graph of all before it."""

    def __init__(self, inputs: Sequence[Task]) -> None:
        self._name, self._inputs = f"vecinos-{uuid4().hex}", inputs
        self._steps: dict[Any, Any] = {}
        self._workers: dict[Any, list[str]] = {}

    def add(self, lane: Lane, function: Callable[..., Any], *keys: Any) -> Any:
        """As `Lane.task`, from the keys of inputs or of earlier steps to a key of its own."""
        key = self._name, len(self._steps)
        self._steps[key] = function, *keys
        self._workers[key] = [lane.worker] if lane.worker else []
        return key

    def tasks(self, keys: Sequence[Any]) -> list[Task]:
        results = {(self._name, -1 - at): key for at, key in enumerate(keys)}
        annotations = {"workers": self._workers.get, "allow_other_workers": True}
        layer = MaterializedLayer(self._steps | results, annotations)
        graph = HighLevelGraph.from_collections(self._name, layer, dependencies=self._inputs)
        return [Delayed(key, graph, layer=self._name) for key in results]


def lanes(parts: dict[int, Task]) -> list[Lane]:
    """Deal persisted parts out to the threads of the workers that hold them."""
    homes: dict[str, Sequence[str]] = {}
    threads: dict[str | None, int] = {}
    if futures := futures_of(list(parts.values())):
        client = futures[0].client
        with client.as_current():
            wait(futures)  # a part that is still being made, or made again, has no home yet
        homes, threads = client.who_has(futures), client.nthreads()
    held: dict[str | None, list[int]] = defaultdict(list)
    for number, part in parts.items():
        held[min(homes.get(part.key, ()), default=None)].append(number)
    return [
        Lane(worker, numbers[thread::count])
        for worker, numbers in held.items()
        for count in [min(len(numbers), threads.get(worker, CPU_COUNT))]
        for thread in range(count)
    ]


def lanes_by_part(parts: dict[int, Task]) -> dict[int, Lane]:
    """For each persisted part, a lane on the worker that holds it."""
    return {number: lane for lane in lanes(parts) for number in lane.parts}
