"""From xlsx, .npy, ARFF and KEEL to a grid of cells."""

import io
import re
import zipfile
from dataclasses import replace

import arff
import numpy as np
import polars as pl
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from vecinos.runtime.errors import Argument, InputError, Message
from vecinos.tables.grid import Grid, parsing, text_frame
from vecinos.tables.limits import check_shape, check_unpacked
from vecinos.tables.numbers import decimal_shown
from vecinos.tables.options import Dialect, ReadOptions
from vecinos.tables.wording import listing, quote

ARFF_START = re.compile(rb"(?:\s|%[^\r\n]*+)*+@relation\b", re.IGNORECASE)


def read_xlsx(data: bytes, options: ReadOptions) -> Grid:
    _check_workbook_size(data)
    with parsing("xlsx file"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    name = _choose_sheet(book, options.sheet)
    with parsing("xlsx file"):
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    # Stored numbers are spelt like those that were typed as text, so one mark reads them all.
    typed = (value for row in rows for value in row if isinstance(value, str))
    decimal = options.decimal or decimal_shown(pl.Series(typed, dtype=pl.String).unique()) or "."
    cells = text_frame([[_spell(value, decimal) for value in row] for row in rows])
    description = f"sheet {quote(name)}"
    if len(book.sheet_names) > 1 and options.sheet is None:
        others = f" chooses among {listing(book.sheet_names)}"
        description = Message(f"{description}; ", Argument("sheet", ...), others)
    grid = Grid.whole(cells, description, header=None)[options.skip_rows :]
    return replace(grid, dialect=Dialect(";" if decimal == "," else ",", decimal, "\n", True))


def _check_workbook_size(data: bytes) -> None:
    with parsing("xlsx file"):
        archive = zipfile.ZipFile(io.BytesIO(data))
    size = sum(member.file_size for member in archive.infolist())
    check_unpacked(size, len(data), "the unpacked workbook")
    if not any(name.endswith("workbook.xml") for name in archive.namelist()):
        raise InputError("is a zip archive but not an xlsx workbook; unpack it, or save it as xlsx")
    for member in archive.infolist():
        # A sheet is loaded as a full rectangle, however few of its cells are filled.
        with parsing("xlsx file"):
            xml = archive.read(member)
        letters = set(re.findall(rb"""\sr=["']([A-Za-z]{1,7})\d""", xml))
        rows = set(re.findall(rb"""\sr=["'][A-Za-z]*(\d{1,12})""", xml))
        check_shape(max(map(int, rows), default=0), max(map(_column_number, letters), default=0))


def _column_number(letters: bytes) -> int:
    """A is 1, Z is 26 and AA is 27."""
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


def _choose_sheet(book: CalamineWorkbook, wanted: str | None) -> str:
    names = book.sheet_names
    if wanted is None:
        with parsing("xlsx file"):
            visible = (
                s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible
            )
            sizes = {s.name: s.height * s.width for s in map(book.get_sheet_by_name, visible)}
        if not any(sizes.values()):
            raise InputError("has no visible sheet with data")
        # The first sheet, unless it is a mere cover beside the others.
        return next(name for name, size in sizes.items() if 5 * size >= max(sizes.values()))
    choices = {str(at): name for at, name in enumerate(names, 1)}
    choices |= {name.casefold(): name for name in names}
    if wanted.casefold() not in choices:
        raise InputError(
            f"has no sheet {quote(wanted)}; ", Argument("sheet"), f" takes {listing(names)}"
        )
    return choices[wanted.casefold()]


def _spell(value: object, decimal: str) -> str | None:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    return str(value) or None


def read_npy(data: bytes) -> Grid:
    stream = io.BytesIO(data)
    with parsing(".npy file"):
        old = np.lib.format.read_magic(stream) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, fortran_order, dtype = read(stream)
    if len(shape) not in ((1,) if dtype.names else (1, 2)):
        raise InputError(f"holds an array of shape {shape}, which is not rows and columns")
    if any(dtype[at].kind not in "biufU" for at in dtype.names or ()) or dtype.kind not in "biufUV":
        raise InputError(f"holds values of type {quote(dtype)}; save numbers or strings")
    check_shape(shape[0], shape[1] if len(shape) == 2 else len(dtype.names or ()) or 1)
    with parsing(".npy file"):
        # A view of the bytes at hand: a header that promises more cannot make us allocate it.
        array = np.frombuffer(data, dtype, offset=stream.tell())
        array = array.reshape(shape, order="F" if fortran_order else "C")
        columns = [array[name] for name in dtype.names] if dtype.names else np.atleast_2d(array.T)
        native = (column.astype(column.dtype.newbyteorder("=")) for column in columns)
        cells = pl.DataFrame({str(at): column for at, column in enumerate(native)})
    return Grid.whole(cells, "NumPy array", dtype.names or ())


def read_arff(text: str) -> Grid:
    lines = [line.strip() for line in re.split(r"\r\n?|\n", text)]
    start = next((at for at, line in enumerate(lines, 1) if line[:5].lower() == "@data"), None)
    if start is None:
        raise InputError("starts as an ARFF file but has no @data line")
    numbers = [at for at, line in enumerate(lines, 1) if at > start and line[:1] not in "%"]
    declarations = [_plain_declaration(line) for line in lines[:start]]
    check_shape(len(numbers), sum(line[:10].lower() == "@attribute" for line in declarations))
    with parsing("ARFF file"):
        records = [line.replace("<null>", "?") for line in lines[start:]]
        content = arff.loads("\n".join(declarations + records))
    names = [name for name, _ in content["attributes"]]
    cells = text_frame(
        [[_spell(v, ".") if v is not None else v for v in row] for row in content["data"]]
    )
    nominal = [at for at, (_, kind) in enumerate(content["attributes"]) if isinstance(kind, list)]
    if cells.height:
        cells = cells.with_columns(pl.nth(nominal).cast(pl.Categorical))
    grid = Grid.whole(cells, "ARFF", names)
    return replace(grid, lines=np.array(numbers), target=_keel_output(lines[:start], names))


def _keel_output(declarations: list[str], names: list[str]) -> str | None:
    found = (re.fullmatch(r"(?i)@outputs?\s+(.*)", line) for line in declarations)
    outputs = [name.strip(" '\"") for line in filter(None, found) for name in line[1].split(",")]
    return next((name for name in reversed(outputs) if name in names), None)


def _plain_declaration(line: str) -> str:
    """A line of an ARFF or KEEL header as liac-arff can read it without loss."""
    if re.match(r"@(in|out)puts?\b", line, re.IGNORECASE):
        return ""
    line = re.sub(r"(?i)^(@relation)\b.*", r"\1 table", line)
    line = re.sub(r"(?i)^(@attribute)\s+([^\s{'\"]+)\{", r"\1 \2 {", line)
    # It knows neither KEEL's ranges nor dates, and cuts the decimals off an integer column.
    line = re.sub(r"(?i)\s(real|integer|numeric)\s*(\[[^\[\]]*\])?$", " real", line)
    line = re.sub(r"""(?i)^(@attribute\s+(?:'[^']*'|"[^"]*"|\S+))\s+date\b.*""", r"\1 string", line)
    return line.replace("\t", " ")
