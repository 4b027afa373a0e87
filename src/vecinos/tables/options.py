"""What the user may say about a file, and how a file is spelt."""

from collections.abc import Sequence
from dataclasses import dataclass

from vecinos.runtime.errors import InputError

DATE_ORDERS = ("dmy", "mdy", "ymd")
_DELIMITERS = frozenset(map(chr, range(128))) - {'"', "\r", "\n"}
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    """Settles what a file leaves open. Each field is the command-line option of the same name.

    Parameters
    ----------
    delimiter : str, optional
        One character, or "tab", "space", "comma" or "semicolon". A run of spaces counts as one.
    decimal : {".", ","}, optional
        The decimal mark. The other one then separates thousands.
    header : bool, optional
        Whether the first row names the columns.
    skip_rows : int, optional
        Lines to pass over. When given, even as 0, the table starts right after them.
    encoding : str, optional
        Any text encoding that Python knows.
    sheet : str, optional
        A workbook's sheet, by name or 1-based position.
    missing : sequence of str
        Cells that stand for a gap, besides empty ones and "?".
    categorical : sequence of str
        Columns that hold categories whatever they look like, as `Table.find_all` takes them.
    date_order : {"dmy", "mdy", "ymd"}, optional
        How to read a date such as 01/02/03.
    """

    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    encoding: str | None = None
    sheet: str | None = None
    missing: Sequence[str] = ()
    categorical: Sequence[str] = ()
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            delimiter = _DELIMITER_NAMES.get(self.delimiter.lower(), self.delimiter)
            if delimiter not in _DELIMITERS:
                raise InputError(
                    f"--delimiter takes one ASCII character, 'tab' or 'space', not {delimiter!r}"
                )
            object.__setattr__(self, "delimiter", delimiter)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {self.decimal!r}")
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(f"--date-order takes dmy, mdy or ymd, not {self.date_order!r}")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise InputError(f"--skip-rows takes a number of lines, not {self.skip_rows}")


@dataclass(frozen=True)
class Dialect:
    """How a file was spelt, so that its output can be spelt alike."""

    delimiter: str = ","
    decimal: str | None = None  # None where nothing in the file tells
    newline: str = "\n"
    # Spreadsheets recognise UTF-8 by this mark only, so what came from one goes back with it.
    byte_order_mark: bool = False

    def is_sound(self) -> bool:
        """For one that comes from a model file."""
        return (
            self.delimiter in _DELIMITERS
            and self.decimal in (None, ".", ",")
            and self.newline in ("\n", "\r\n")
        )

    @property
    def likely_decimal(self) -> str | None:
        """Between commas or spaces, 1.234 is a decimal. Between semicolons it may not be."""
        return self.decimal or ("." if self.delimiter in ", " else None)
