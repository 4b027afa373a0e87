"""The folders that are read, and the folder or file that -o writes."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vecinos.cli import console, outputs
from vecinos.cli.options import Outputs, Reading, given
from vecinos.distributed.parquet import ParquetFolder
from vecinos.distributed.tasks import compute
from vecinos.runtime.errors import InputError
from vecinos.runtime.files import refuse_overwriting
from vecinos.tables import ReadOptions
from vecinos.tables.wording import count, listing

CELLS_ON_THE_CLIENT = 1 << 25


def open_folder(path: str, reading: Reading) -> ParquetFolder:
    if path == "-":
        raise InputError("--scheduler reads a folder of Parquet files, not standard input")
    folder = ParquetFolder(path, ReadOptions(**given(reading)))
    shape = f"{count(len(folder), 'row')} and {count(len(folder.names), 'column')}"
    console.note(f"found {shape} in {path!r} ({count(len(folder.files), 'Parquet file')})")
    if folder.other_files:
        console.warn(f"not reading {listing(folder.other_files, 3)}, for want of .parquet")
    return folder


def files_among(output: Outputs) -> Outputs:
    return replace(output, table=None) if _names_a_folder(output.table) else output


def check_table_output(
    output: Outputs, inputs: list[ParquetFolder], answered: ParquetFolder | None
) -> None:
    """`answered` is the folder whose rows -o would write, if they are a folder's."""
    if output.table is None:
        return
    path = Path(output.table)
    if not _names_a_folder(output.table):
        refuse_overwriting(path, [file for folder in inputs for file in folder.files])
        if answered is not None:
            check_fits_on_the_client(answered)
    elif answered is None:
        raise InputError("NEW is one file, so -o needs a file's name, such as out.csv")
    elif path.exists() and any(path.iterdir()):
        raise InputError(f"cannot write {output.table!r}: it is a folder that is not empty")
    elif not path.resolve().parent.is_dir():
        raise InputError(f"cannot write {output.table!r}: its folder does not exist")


def check_fits_on_the_client(folder: ParquetFolder) -> None:
    if len(folder) * len(folder.names) > CELLS_ON_THE_CLIENT:
        raise InputError(
            f"with --scheduler, one output table holds at most {CELLS_ON_THE_CLIENT:,} cells; "
            "give -o the name of a new folder, such as answers/"
        )


def write_rows(folder: ParquetFolder, destination: str, added: Mapping[str, Any]) -> None:
    if _names_a_folder(destination):
        folder.write(destination, added)
        console.note(f"wrote {count(len(folder), 'row')} to the folder {destination!r}")
    else:
        columns = dict(zip(added, compute([*added.values()]), strict=True))
        outputs.write(folder.take(np.arange(len(folder))), destination, columns)


def _names_a_folder(destination: str | None) -> bool:
    if destination is None or destination == "-":
        return False
    path = Path(destination)
    return path.is_dir() if path.exists() else destination.endswith("/") or not path.suffix
