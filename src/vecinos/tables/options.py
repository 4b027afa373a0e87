"""What the user may say about a file, and how a file is spelt."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

from vecinos.encoding.arguments import as_list
from vecinos.runtime.errors import Argument, InputError

DATE_ORDERS = ("dmy", "mdy", "ymd")
_DELIMITERS = frozenset(map(chr, range(128))) - {'"', "\r", "\n"}
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read_table`, checked and in one form each."""

    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    encoding: str | None = None
    sheet: Any = None
    missing: Any = ()
    categorical: Any = ()
    date_order: str | None = None
    merge_spellings: bool | None = None
    skip_totals: bool | None = None

    def __post_init__(self) -> None:
        vars(self).update(
            delimiter=_DELIMITER_NAMES.get(str(self.delimiter).lower(), self.delimiter),
            sheet=None if self.sheet is None else str(self.sheet),
            missing=tuple(map(str, as_list(self.missing))),
            categorical=tuple(as_list(self.categorical)),
        )
        is_count = isinstance(self.skip_rows, Integral) and int(self.skip_rows) >= 0
        for name, is_valid, wanted in (
            ("delimiter", str(self.delimiter) in _DELIMITERS, "one ASCII character, tab or space"),
            ("decimal", self.decimal in (".", ","), "'.' or ','"),
            ("header", isinstance(self.header, bool), "True or False"),
            ("skip_rows", is_count, "a number of lines"),
            ("merge_spellings", isinstance(self.merge_spellings, bool), "True or False"),
            ("skip_totals", isinstance(self.skip_totals, bool), "True or False"),
            ("encoding", isinstance(self.encoding, str), "a name"),
            ("date_order", self.date_order in DATE_ORDERS, "dmy, mdy or ymd"),
        ):
            if not is_valid and (value := getattr(self, name)) is not None:
                raise InputError(Argument(name), f" takes {wanted}, not {value!r}")

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value not in (None, ())}


@dataclass(frozen=True)
class Dialect:
    """How a file was spelt, so that its output can be spelt alike."""

    delimiter: str = ","
    decimal: str | None = None  # None where nothing in the file tells
    newline: str = "\n"
    # Spreadsheets recognise UTF-8 by this mark only, so what came from one goes back with it.
    byte_order_mark: bool = False
    may_have_lists: bool = False  # what shows a decimal comma may be an answer such as 1,3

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
