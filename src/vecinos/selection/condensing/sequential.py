"""Taking rows one by one, at the cost of searching in batches.

A sequential rule decides each row against the rows stored before it. The rows are split into
blocks, and those into smaller ones. On reaching a block, all its rows search the rows stored since
they last did: a large block meets many at once, through an index, and a small one only the few
stored since its parent began. The smallest are decided row by row in a kernel, which reads their
distances to one another from a matrix. So the result is the literal rule's, whatever the blocks.
"""

import math
from collections.abc import Callable, Iterator

from vecinos.runtime.progress import Advance

_SMALLEST = 64
_PARTS = 10


def in_batches(rows: slice, catch_up: Callable[[slice], bool], advance: Advance) -> Iterator[slice]:
    """Small blocks to decide, in order, each after `catch_up` on every block around it.

    `catch_up` returns False for a block in which nothing can be stored.
    """
    size = rows.stop - rows.start
    if not catch_up(rows):
        advance(size)
    elif size <= _SMALLEST:
        yield rows
        advance(size)
    else:
        levels = math.ceil(math.log(size / _SMALLEST, _PARTS))
        step = math.ceil(size / math.ceil((size / _SMALLEST) ** (1 / levels)))
        for start in range(rows.start, rows.stop, step):
            yield from in_batches(slice(start, min(start + step, rows.stop)), catch_up, advance)
