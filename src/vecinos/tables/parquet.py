"""From Parquet to a grid of cells.

On some damaged files Polars aborts the process, so a child does the decoding: `parquet_child`.
"""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import polars as pl

from vecinos.runtime.errors import InputError
from vecinos.tables.grid import Grid
from vecinos.tables.limits import check_shape, check_unpacked

# With -P the script's neighbours, such as numbers.py, do not hide the standard library's modules.
_CHILD = [sys.executable, "-P", str(Path(__file__).with_name("parquet_child.py"))]


def read_parquet(data: bytes) -> Grid:
    pipe = subprocess.PIPE
    with (
        TemporaryFile() as complaints,
        subprocess.Popen(_CHILD, stdin=pipe, stdout=pipe, stderr=complaints) as child,
    ):
        assert child.stdin
        assert child.stdout
        try:
            with suppress(BrokenPipeError), child.stdin:
                child.stdin.write(data)
            cells = _receive(child.stdout, len(data))
            if child.wait():
                complaints.seek(0)
                cause = complaints.read().decode(errors="replace").strip().partition("\n")[0]
                raise InputError(f"is not a readable Parquet file: {cause[:200]!r}")
        finally:
            child.kill()
    return Grid.whole(cells, "Parquet", cells.columns)


def _receive(stream: IO[bytes], packed: int) -> pl.DataFrame:
    """As much of the table as the child sends, checked against the limits as it arrives."""
    check_shape(int(stream.readline() or 0), int(stream.readline() or 0))
    batches, size = [], 0
    for length in map(int, stream):
        if len(content := stream.read(length)) == length:
            batches.append(pl.read_ipc(content))
            size += _unpacked_size(batches[-1])
            check_unpacked(size, packed, "the unpacked table")
    return pl.concat(batches) if batches else pl.DataFrame()


def _unpacked_size(cells: pl.DataFrame) -> int:
    # Repeats of a string share its memory, but only until they are worked on or written.
    lengths = cells.select(pl.col(pl.String).str.len_bytes().cast(pl.Int64).sum())
    return int(cells.drop(lengths.columns).estimated_size()) + sum(map(sum, lengths.rows()))
