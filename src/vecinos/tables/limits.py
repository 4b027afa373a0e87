"""The largest table that is read, checked before the memory for it is taken."""

from vecinos.runtime.errors import InputError

MAX_BYTES = 2 * 2**30
MAX_RATIO = 200
MAX_COLUMNS = 100_000
MAX_CELLS = 250_000_000
SHEET_ROWS, SHEET_COLUMNS = 1_048_576, 16_384


def check_bytes(size: int, what: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{what} is larger than the limit of {MAX_BYTES:,} bytes")


def check_unpacked(size: int, packed: int, what: str) -> None:
    """Real tables shrink less than MAX_RATIO, so a small file can be refused well before 2 GiB."""
    check_bytes(size, what)
    if size > max(MAX_BYTES // 8, MAX_RATIO * packed):
        raise InputError(f"{what} is larger than the limit of {MAX_RATIO} times its packed size")


def check_sheet(rows: int, columns: int) -> None:
    for size, most, what in (rows, SHEET_ROWS, "rows"), (columns, SHEET_COLUMNS, "columns"):
        if size > most:
            needs = f"a workbook holds {most:,} {what}, and this table needs {size:,}"
            raise InputError(f"{needs}; write a .csv or .parquet file")


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{columns:,} columns are more than the limit of {MAX_COLUMNS:,}")
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows of {columns:,} columns are more than the limit of {MAX_CELLS:,} cells"
        )
