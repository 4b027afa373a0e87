"""A folder of Parquet files as one table, which the workers read and write a piece at a time."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import polars as pl
import pyarrow.parquet as pq
from numpy.typing import DTypeLike

from vecinos.distributed.chunks import chunks_of
from vecinos.distributed.tasks import Task, compute, stacked, task
from vecinos.runtime.arrays import Array, Ints
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.files import StrPath, drafting, keep_access
from vecinos.runtime.notes import note, warn
from vecinos.tables import RawTable, ReadOptions, write_table
from vecinos.tables.options import Dialect
from vecinos.tables.wording import count, listing

CELLS_ON_THE_CLIENT = 1 << 25
_PIECE_CELLS = 1 << 23
_SUFFIXES = (".parquet", ".parq", ".pq")


class _Piece(NamedTuple):
    """Consecutive rows of one file."""

    path: Path
    start: int
    n_rows: int
    options: ReadOptions

    def apply(self, *items: Any, work: Callable[..., Any], columns: Sequence[str]) -> Any:
        """`work(table, *items)`, on these columns of the piece."""
        with _reading(self.path) as scan:
            # By position, since Polars takes a name such as ^c$ for a pattern.
            places = {name: at for at, name in enumerate(scan.collect_schema().names())}
            chosen = scan.select(pl.nth([places[name] for name in columns]))
            cells = chosen.slice(self.start, self.n_rows).collect()
        table = _table(self.path, cells, self.start + np.arange(self.n_rows), self.options)
        return work(table, *items)


class ParquetFolder:
    """The rows of a folder's files, or of one file. Every worker must see them at the same path.

    Files go in the order of their names, with part.2 before part.10. Opening reads their footers.
    """

    def __init__(self, path: StrPath, options: ReadOptions) -> None:
        if not isinstance(path, str | os.PathLike) or path == "-":
            reads = " reads a folder of Parquet files, not standard input or a frame"
            raise InputError(Argument("scheduler"), reads)
        self.path, self._options = Path(path), options
        self.files, other_files = _list_files(self.path)
        shapes = [_shape(file) for file in self.files]
        self.names = shapes[0][1]
        for file, (_, names) in zip(self.files, shapes, strict=True):
            if unshared := sorted({*names} ^ {*self.names}):
                raise InputError(
                    f"{str(file)!r} and {str(self.files[0])!r} must have the same columns, but "
                    f"only one has {listing(unshared)}"
                )
        step = max(1, _PIECE_CELLS // max(1, len(self.names)))
        self._pieces = [
            _Piece(file.absolute(), start, min(step, n_rows - start), options)
            for file, (n_rows, _) in zip(self.files, shapes, strict=True)
            for start in range(0, n_rows, step)
        ]
        self._sizes = [piece.n_rows for piece in self._pieces]
        self.starts = [0, *accumulate(self._sizes)]
        if not len(self):
            raise InputError(f"{str(path)!r} has no rows of data")
        shape = f"{count(len(self), 'row')} and {count(len(self.names), 'column')}"
        note(f"found {shape} in {str(path)!r} ({count(len(self.files), 'Parquet file')})")
        if other_files:
            warn(f"not reading {listing(other_files, 3)}, for want of .parquet")
        for name in options.given().keys() - {"missing", "categorical", "date_order"}:
            note(Argument(name), " has no effect on a folder of Parquet files")

    def __len__(self) -> int:
        return self.starts[-1]

    def each_piece(
        self, work: Callable[..., Any], columns: Sequence[str], *beside: Sequence[Any]
    ) -> list[Task]:
        """A task `work(table, *items)` for each piece, with an item from each list."""
        return [
            task(piece.apply, *items, work=work, columns=columns)
            for piece, *items in zip(self._pieces, *beside, strict=True)
        ]

    def array(
        self, read: Callable[[RawTable], Array], columns: list[str], dtype: DTypeLike, *widths: int
    ) -> da.Array:
        """A lazy array with a chunk for each piece."""
        return stacked(self.each_piece(read, columns), self._sizes, dtype, *widths)

    def take(self, rows: Ints) -> RawTable:
        """Bring some rows, given in ascending order, to the client."""
        by_piece = np.split(rows, np.searchsorted(rows, self.starts[1:-1]))
        parts = [
            task(piece.apply, own - start, work=_cells, columns=self.names)
            for piece, own, start in zip(self._pieces, by_piece, self.starts, strict=False)
            if len(own)
        ]
        try:
            cells = pl.concat(compute(parts), how="vertical_relaxed", rechunk=True)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"the files' columns differ in type: {error}") from error
        pandas = pq.read_schema(self.files[0]).pandas_metadata or {}
        index = frozenset(name for name in self.names if name in pandas.get("index_columns", ()))
        last = next((name for name in reversed(self.names) if name not in index), None)
        table = _table(self.path, cells, rows, self._options)
        return replace(table, index=index, declared_target=last)

    def check_fits_on_the_client(self) -> None:
        if len(self) * len(self.names) > CELLS_ON_THE_CLIENT:
            raise InputError(
                f"from Dask's workers, one table holds at most {CELLS_ON_THE_CLIENT:,} cells; "
                "write to a new folder, such as answers/"
            )

    def write(self, destination: StrPath, added: Mapping[str, da.Array]) -> None:
        """Write every row, and the added columns, to a new folder that appears once complete."""
        check_new_folder(destination)
        folder = Path(destination).resolve()
        names, columns = [*added], [chunks_of(column) for column in added.values()]

        def write_piece(table: RawTable, path: Path, *chunks: Array) -> None:
            write_table(table, path, dict(zip(names, chunks, strict=True)))

        with drafting(folder) as draft:
            paths = [draft / f"part-{at:06}.parquet" for at in range(len(self._pieces))]
            draft.mkdir()
            if folder.exists():
                keep_access(folder, draft)
            compute(self.each_piece(write_piece, self.names, paths, *columns))
            if folder.exists():
                folder.rmdir()  # Windows renames onto nothing. This fails if it holds anything.
            draft.rename(folder)


def open_folder(source: ParquetFolder | StrPath) -> ParquetFolder:
    return source if isinstance(source, ParquetFolder) else ParquetFolder(source, ReadOptions())


def names_a_folder(destination: StrPath) -> bool:
    path, text = Path(destination), os.fspath(destination)
    looks_like_one = text.endswith(("/", os.sep)) or not path.suffix
    return text != "-" and (path.is_dir() if path.exists() else looks_like_one)


def check_new_folder(destination: StrPath) -> None:
    path = Path(destination)
    if path.exists() and any(path.iterdir()):
        raise InputError(f"cannot write {str(path)!r}: it is a folder that is not empty")
    if not path.resolve().parent.is_dir():
        raise InputError(f"cannot write {str(path)!r}: its folder does not exist")


def _cells(table: RawTable, rows: Ints) -> pl.DataFrame:
    return table.cells[rows]


def _table(path: Path, cells: pl.DataFrame, rows: Ints, options: ReadOptions) -> RawTable:
    options = replace(options, merge_spellings=False)  # A piece cannot tell which are variants.
    return RawTable(cells, repr(path.name), Dialect(decimal="."), options, rows + 1, path)


def _list_files(path: Path) -> tuple[list[Path], list[str]]:
    """The Parquet files in order, and the names of any others."""
    path.stat()
    if not path.is_dir():
        return [path], []
    # Spark and Dask give their bookkeeping such names.
    entries = [entry for entry in path.iterdir() if not entry.name.startswith((".", "_"))]
    entries.sort(key=lambda entry: (_padded_numbers(entry.name), entry.name))
    if folders := [entry.name for entry in entries if entry.is_dir()]:
        # In a partitioned data set their names hold a column that the files lack.
        raise InputError(
            f"{str(path)!r} must hold its files directly, but has subfolders: {listing(folders, 3)}"
        )
    if not (files := list(filter(_is_parquet, entries))):
        raise InputError(f"{str(path)!r} holds no .parquet file")
    return files, sorted(entry.name for entry in {*entries} - {*files})


def _is_parquet(file: Path) -> bool:
    """Hive and Athena give their files no ending, so those are known by their first bytes."""
    if file.suffix or not file.is_file():
        return file.suffix.lower() in _SUFFIXES
    with file.open("rb") as stream:
        return stream.read(4) == b"PAR1"


def _padded_numbers(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _shape(file: Path) -> tuple[int, list[str]]:
    with _reading(file) as scan:
        return scan.select(pl.len()).collect().item(), scan.collect_schema().names()


@contextmanager
def _reading(file: Path) -> Iterator[pl.LazyFrame]:
    try:
        yield pl.scan_parquet(file.absolute(), glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{str(file)!r} cannot be read as Parquet: {cause}") from None
