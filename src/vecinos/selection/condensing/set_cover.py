"""Minimum set cover: the fewest candidates among which every row finds one that serves it."""

import threading
import time
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse
from scipy.sparse.csgraph import connected_components

from vecinos.runtime.arrays import Bools, Ints
from vecinos.selection.condensing.bitsets import (
    Bits,
    blocks,
    sizes,
    transposed,
    undominated,
    unpack,
)

_MOST_PAIRS = 1_000_000  # of a row and a candidate; the solver gets nowhere with more


class Core(NamedTuple):
    """What the reductions leave of a problem."""

    options: Bits  # by row: its candidates
    served: Bits  # by candidate: its rows
    names: Ints  # by candidate: the caller's name for it


class CoverPiece(NamedTuple):
    """An independent part of a core, with a cover that may not be the smallest."""

    matrix: Any  # sparse, rows by candidates; None if too large to solve
    names: Ints
    chosen: Bools


def split_cover(options: Bits, names: Ints) -> tuple[Ints, list[CoverPiece]]:
    """The candidates that a minimum cover can be taken to hold, and the pieces left to solve."""
    forced, core = _reduce(Core(options, transposed(options, len(names)), names))
    if core is None:
        return forced, []
    chosen = _greedy(core)
    if sizes(core.options).sum() > _MOST_PAIRS:
        return forced, [CoverPiece(None, core.names, chosen)]

    n_rows, n_candidates = len(core.options), len(core.names)
    parts = [sparse.csr_array(unpack(core.options[part], n_candidates)) for part in blocks(n_rows)]
    matrix = sparse.vstack(parts, format="csr")
    count, component = connected_components(sparse.block_array([[None, matrix], [matrix.T, None]]))
    masks = (np.split(component == number, [n_rows]) for number in range(count))
    return forced, [
        CoverPiece(matrix[rows][:, own], core.names[own], chosen[own]) for rows, own in masks
    ]


def _reduce(core: Core) -> tuple[Ints, Core | None]:
    forced = []
    while True:
        shape = len(core.options), len(core.served)
        # A row with one candidate forces it, and the rows that it serves need no other.
        sole = _union(core.options[sizes(core.options) == 1], len(core.served))
        forced.append(core.names[sole])
        unserved = ~_union(core.served[sole], len(core.options))
        if not unserved.any():
            return np.concatenate(forced), None
        core = _with_rows(core, unserved)
        core = _with_candidates(core, undominated(core.served, core.options, prefer_larger=True))
        core = _with_rows(core, undominated(core.options, core.served, prefer_larger=False))
        if shape == (len(core.options), len(core.served)):
            return np.concatenate(forced), core


def _union(sets: Bits, n_elements: int) -> Bools:
    return np.asarray(unpack(np.bitwise_or.reduce(sets, axis=0, keepdims=True), n_elements)[0])


def _with_rows(core: Core, rows: Bools) -> Core:
    options = core.options[rows]
    return core if rows.all() else Core(options, transposed(options, len(core.names)), core.names)


def _with_candidates(core: Core, candidates: Bools) -> Core:
    served, names = core.served[candidates], core.names[candidates]
    return core if candidates.all() else Core(transposed(served, len(core.options)), served, names)


def _greedy(core: Core) -> Bools:
    """Keep taking the candidate that serves most new rows; then shed those that are not needed."""
    n_rows, n_candidates = len(core.options), len(core.names)
    gains, servers = sizes(core.served), np.zeros(n_rows, np.int64)
    picks = []
    while not servers.all():
        picks.append(int(gains.argmax()))
        rows = _union(core.served[picks[-1:]], n_rows)
        newly_served = core.options[rows & (servers == 0)]
        for block in blocks(len(newly_served)):
            gains -= unpack(newly_served[block], n_candidates).sum(axis=0)
        servers += rows
    chosen = np.zeros(n_candidates, bool)
    for pick in picks:
        rows = _union(core.served[[pick]], n_rows)
        chosen[pick] = (servers[rows] == 1).any()
        servers -= rows & ~chosen[pick]
    return chosen


def solve(piece: CoverPiece, deadline: float) -> tuple[Ints, bool]:
    """The best cover found before `time.monotonic()` passes `deadline`, and if it is a minimum."""
    seconds = deadline - time.monotonic()
    if piece.matrix is None or seconds <= 0:
        return piece.names[piece.chosen], False
    result = _solve_aside(piece.matrix, seconds)
    chosen = piece.chosen
    if result.x is not None and np.count_nonzero(result.x > 0.5) < np.count_nonzero(chosen):
        chosen = result.x > 0.5
    return piece.names[chosen], bool(result.success)


def _solve_aside(matrix: Any, seconds: float) -> Any:
    """Run the solver, which is deaf to Ctrl-C, in a thread that can be left behind."""
    future: Future[Any] = Future()
    ones, options = np.ones(matrix.shape[1]), {"time_limit": seconds, "mip_rel_gap": 0}
    served = optimize.LinearConstraint(matrix.astype(np.float64), lb=1)
    problem = {"integrality": ones, "bounds": (0, 1), "constraints": served, "options": options}

    def run() -> None:
        try:
            future.set_result(optimize.milp(ones, **problem))
        except Exception as failure:
            future.set_exception(failure)

    threading.Thread(target=run, daemon=True).start()
    return future.result()
