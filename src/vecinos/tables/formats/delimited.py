"""From delimited text to a grid of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import clevercsv
import numpy as np
import polars as pl

from vecinos.runtime.errors import InputError, see
from vecinos.tables.formats.grid import CellGrid, Integers, text_frame
from vecinos.tables.layout.rows import ragged_error
from vecinos.tables.limits import MAX_BYTES, check_shape
from vecinos.tables.options import Dialect, ReadOptions
from vecinos.tables.wording import count

T = TypeVar("T")
Split = tuple[pl.DataFrame, Integers, Integers]  # the cells, and each row's line and width

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_SAMPLE_BYTES = 8_000
_SAMPLE_LINES = 30
_TALL_ROWS = 10_000
_BYTES_AT_ONCE = 1 << 19
_NEWLINE, _QUOTE = b'\n"'
_QUOTED_CELL = re.compile(r'(?<![^,;\t| \n])(?:"[^"]*(?:"|\Z))+')
_NUMERAL = re.compile(r"\s*-?[0-9][0-9.,]*\s*")
_ORANGE_KIND = re.compile(r"c|continuous|d|discrete|s|string|text|t|time|\S+(?: \S+)+|")
_ORANGE_ROLE = re.compile(r"(?:c|class|m|meta|i|ignore|w|weight|)(?: ?\w+=\S+)*")
_EXCEL_HINT = re.compile(rb'"?sep=([,;\t|])"?\r?\n', re.IGNORECASE)


def read_delimited(data: bytes, encoding: str, options: ReadOptions) -> CellGrid:
    """`data` is UTF-8, whatever `encoding` the file had."""
    newline = "\r\n" if b"\r\n" in data[:_SAMPLE_BYTES] else "\n"
    if b"\r" in data:
        # Polars knows \r\n, but not the bare \r of old Macs or a doubled one.
        data = re.sub(rb"\r(?:\r\n|(?!\n))", b"\n", data)
    skipped, delimiter = options.skip_rows or 0, options.delimiter
    if hint := _EXCEL_HINT.match(data):
        skipped, delimiter = max(skipped, 1), delimiter or hint[1].decode()
    *above, data = data.split(b"\n", min(skipped, len(data)))
    if len(above) < skipped or not data or data.isspace():
        raise InputError(f"has nothing after line {skipped}" if skipped else "is empty")

    if delimiter is None and _has_double_colons(data):
        cells, lines, widths = _split_plainly(data, "::", skipped + 1)
        delimiter, separator = ",", "'::'"
    else:
        delimiter = delimiter or _sniff(data)
        split = _split_tabs if delimiter == "\t" and b'"' in data else _split
        cells, lines, widths = split(data, delimiter, skipped + 1)
        separator = _DELIMITERS.get(delimiter, repr(delimiter))
    dialect = Dialect(delimiter, None, newline, encoding not in ("utf-8", "ascii"))
    description = f"{encoding} text separated by {separator}".removeprefix("ascii ")
    grid = CellGrid(cells, lines, widths, description, dialect)
    _refuse_swallowed_rows(grid)
    return _with_orange_header(grid) if options.header is not False else grid


def _has_double_colons(data: bytes) -> bool:
    """As MovieLens writes its ratings."""
    lines = [*filter(bytes.strip, data[:_SAMPLE_BYTES].splitlines())]
    return bool(lines) and all(re.match(rb"\w+::[^:].*::", line) for line in lines[:-1] or lines)


def _refuse_swallowed_rows(grid: CellGrid) -> None:
    """Refuse a quoted cell whose lines are each like a row: unpaired quotes may have made it."""
    may_be_tall = np.diff(grid.lines, append=grid.lines[-1] + 2) > 1
    suspects, delimiter = grid[np.flatnonzero(may_be_tall)[:_TALL_ROWS]], grid.dialect.delimiter
    rows = zip(suspects.cells.rows(), suspects.lines, suspects.widths, strict=True)
    for row, line, width in rows:
        cells = [cell or "" for cell in row[:width]]
        lines = [text.split(delimiter) for text in delimiter.join(cells).splitlines()]
        if len(lines) < 2 or width < 2 or any(len(fields) != width for fields in lines):
            continue
        numeric = [at for at, cell in enumerate(cells) if _NUMERAL.fullmatch(cell)]
        are_alike = all(_NUMERAL.fullmatch(fields[at]) for fields in lines for at in numeric)
        if are_alike and (numeric or len(lines) > 2):
            raise InputError(
                f"line {line}: a quote makes one cell of {count(len(lines), 'line')} that each "
                'look like a row; take it out, or quote the cell and double its own quote ("")'
            )


def _with_orange_header(grid: CellGrid) -> CellGrid:
    """Orange puts a line of kinds and a line of roles under the names."""
    top = [[(cell or "").strip() for cell in row] for row in grid.cells.head(3).rows()]
    if grid.dialect.delimiter != "\t" or len(top) < 3 or not all(top[0]):
        return grid
    names, kinds, roles = top
    is_orange = all(map(_ORANGE_KIND.fullmatch, kinds)) and all(map(_ORANGE_ROLE.fullmatch, roles))
    if not is_orange or {*kinds}.isdisjoint(["c", "continuous", "d", "discrete"]) or all(roles):
        return grid
    grid = grid[3:]
    grid = grid[np.flatnonzero(grid.cells.select(pl.any_horizontal(pl.all().str.contains(r"\S"))))]
    for row in np.flatnonzero(grid.widths < len(names)):
        raise ragged_error(grid.lines[row], grid.widths[row], len(names))
    role = {name: text[:1] for name, text in zip(names, roles, strict=True)}
    return replace(
        grid,
        header=names,
        target=next((name for name in names if role[name] == "c"), None),
        weight=next((name for name in names if role[name] == "w"), None),
        index=frozenset(name for name in names if role[name] in ("m", "i", "w")),
        categorical=[at for at, kind in enumerate(kinds, 1) if kind[:1] == "d" or " " in kind],
    )


def _sniff(data: bytes) -> str:
    lines = re.split(r"\r?\n", data[:_SAMPLE_BYTES].decode(errors="ignore").replace("\0", ""))
    if len(data) > _SAMPLE_BYTES and 2 * len(lines[-1]) < _SAMPLE_BYTES:
        lines.pop()  # It is cut short, and is not all that we have of a wide table.
    # Padding beside a delimiter, or a run of it between aligned columns, would outvote the truth.
    lines = [re.sub(r" *([,;\t| ]) *", r"\1", line.strip(" ")) for line in lines if line.strip()]
    sample = "\n".join(lines[:_SAMPLE_LINES])
    # The sniffer always prefers several columns to one, so it hears only of likely delimiters.
    unquoted = _QUOTED_CELL.sub("q", sample).split("\n")
    likely = [delimiter for delimiter in _DELIMITERS if _could_separate(delimiter, unquoted)]
    if not likely:
        return next((d for d in _DELIMITERS if not any(d in line for line in unquoted)), ",")
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=likely)
    return (dialect and dialect.delimiter) or likely[0]


def _could_separate(delimiter: str, lines: list[str]) -> bool:
    counts = [line.count(delimiter) for line in lines]
    if delimiter == " ":
        # Prose has spaces too, but neither as many on every line nor numbers between them.
        usual, times = Counter(counts).most_common(1)[0]
        has_numbers = any(re.search(r"(?:^| )-?[\d.,]+(?: |$)", line) for line in lines)
        return usual > 0 and 3 * times > 2 * len(lines) - 1 and (counts[0] == usual or has_numbers)
    if not counts[0] and all(re.fullmatch(r"-?[\d.]+(?:,\d+)?", line) for line in lines[1:]):
        return False  # one name above numbers with decimal commas
    if counts[0]:
        return 4 * counts.count(0) < 3 * len(lines) or counts[1:2] == counts[:1]
    return 2 * counts.count(0) <= len(lines)


def _split(data: bytes, delimiter: str, first_line: int) -> Split:
    if delimiter == " ":
        data = _single_spaced(data.decode()).encode()
    if not _is_well_quoted(data, delimiter):
        return _split_leniently(data.decode(), delimiter, first_line)
    lines, widths = _measure_rows(data, delimiter)
    _check_widths(widths, lines + first_line)
    # Polars takes the width from the first line, so a title or a blank there needs one above it.
    is_first_full = widths[0] == widths.max() > 1
    above = "" if is_first_full else delimiter.join(['"x"'] * widths.max()) + "\n"
    data = above.encode() + data
    cells = pl.read_csv(data, has_header=False, separator=delimiter, infer_schema=False)
    return cells if is_first_full else cells[1:], lines + first_line, widths


def _split_tabs(data: bytes, tab: str, first_line: int) -> Split:
    """Quotes are plain text where they do not wrap cells, or would join lines that are all full."""
    with suppress(InputError):
        cells, lines, widths = _split(data, tab, first_line)
        if len(lines) > data.rstrip().count(b"\n"):  # No quote joins lines.
            return cells, lines, widths
        tabs = [line.count(b"\t") for line in data.split(b"\n") if line.strip()]
        if len(lines) >= len(tabs) or len({*tabs}) > 1 or not tabs[0]:
            return cells, lines, widths
    return _split_plainly(data, tab, first_line)


def _split_plainly(data: bytes, delimiter: str, first_line: int) -> Split:
    rows = pl.Series([data.decode().rstrip("\r\n")]).str.split("\n")[0]
    rows = rows.str.strip_suffix("\r").str.split(delimiter)
    lines, widths = first_line + np.arange(len(rows)), rows.list.len().to_numpy().astype(np.int64)
    _check_widths(widths, lines)
    columns = (rows.list.get(at, null_on_oob=True).alias(str(at)) for at in range(widths.max()))
    # The writer may still have wrapped some cells.
    unwrapped = (column.str.replace(r'^"([^"]*)"$', "${1}") for column in columns)
    return pl.DataFrame([column.replace("", None) for column in unwrapped]), lines, widths


def _single_spaced(text: str) -> str:
    # NumPy's savetxt writes its header as a comment.
    lines = pl.Series(text.removeprefix("# ").split("\n"))
    return "\n".join(lines.str.extract_all(r'(?:"[^"]*")+|[^ \t\r]+').list.join(" "))


def _is_well_quoted(data: bytes, delimiter: str) -> bool:
    """Whether quotes only wrap whole cells or are doubled inside them."""
    if b'"' not in data:
        return True
    codes = np.frombuffer(data, np.uint8)
    may_touch = np.isin(np.arange(256), list(f'{delimiter}"\r\n'.encode()))

    def check(start: int) -> tuple[int, bool, bool]:
        """A block's quotes, and whether they are sound if the first opens a cell, or closes one."""
        quotes = start + np.flatnonzero(codes[start : start + _BYTES_AT_ONCE] == _QUOTE)
        # At either end of the data, clipping lands on the quote itself, which passes.
        opens, closes = (may_touch[codes.take(quotes + side, mode="clip")] for side in (-1, 1))
        opens_first = opens[::2].all() and closes[1::2].all()
        closes_first = closes[::2].all() and opens[1::2].all()
        return len(quotes), bool(opens_first), bool(closes_first)

    before = 0
    for n_quotes, *is_sound in _by_blocks(check, data):
        if not is_sound[before % 2]:
            return False
        before += n_quotes
    return before % 2 == 0


def _by_blocks(work: Callable[[int], T], data: bytes) -> list[T]:
    """The work on each block of the data, given its start. A block fits in the cache."""
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return [*pool.map(work, range(0, len(data), _BYTES_AT_ONCE))]


def _measure_rows(data: bytes, delimiter: str) -> tuple[Integers, Integers]:
    """Each row's first line, from 0, and its number of fields, which Polars does not tell."""

    def marks_in(start: int) -> bytes:
        block = np.frombuffer(data, np.uint8)[start : start + _BYTES_AT_ONCE]
        is_mark = (block == ord(delimiter)) | (block == _NEWLINE) | (block == _QUOTE)
        # Two quotes with no mark between them change nothing, and most cells are so.
        return block.compress(is_mark).tobytes().replace(b'""', b"")

    marks = b"".join([*_by_blocks(marks_in, data), b"" if data.endswith(b"\n") else b"\n"])
    codes = np.frombuffer(marks, np.uint8)
    line_ends = np.flatnonzero(codes == _NEWLINE)
    if b'"' not in marks:
        return np.arange(len(line_ends)), np.diff(line_ends, prepend=-1)
    is_quote = codes == _QUOTE
    unquoted = ~(np.logical_xor.accumulate(is_quote) | is_quote)
    last_lines = np.flatnonzero(unquoted[line_ends])
    row_ends = np.flatnonzero(codes[unquoted] == _NEWLINE)
    return np.append(0, last_lines[:-1] + 1), np.diff(row_ends, prepend=-1)


def _split_leniently(text: str, delimiter: str, first_line: int) -> Split:
    """Slower, for the loose quotes that Polars mistakes: 5" nail, or a space beside a quote."""
    csv.field_size_limit(MAX_BYTES - 1)
    text = re.sub(f'" +(?={re.escape(delimiter)}|\r?\n|$)', '"', text)
    # A cell such as "El Sol" bar only begins with a quote, and keeps it.
    mark = re.escape(delimiter)
    wrapped = rf'"(?:[^"]|"")*+"(?![^{mark}\r\n])'
    loose = rf'("[^"{mark}\n]+"[^"{mark}\r\n]++)(?!")'
    text = re.sub(rf"(?<![^{mark}\n]) *(?:{wrapped}|{loose})", _requoted, text)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, starts = [], [first_line]
    try:
        for row in reader:
            rows.append([cell or None for cell in row] or [None])
            starts.append(first_line + reader.line_num)
    except csv.Error:
        raise InputError(
            f"line {starts[-1]}: a cell opens with a quote but does not end with one; "
            'write a quote inside a quoted cell twice ("")',
            see("delimiter"),
        ) from None
    lines, widths = np.array(starts[:-1]), np.array([len(row) for row in rows])
    _check_widths(widths, lines)
    return text_frame(rows), lines, widths


def _requoted(cell: re.Match[str]) -> str:
    return cell[0] if cell[1] is None else '"{}"'.format(cell[1].replace('"', '""'))


def _check_widths(widths: Integers, lines: Integers) -> None:
    widest = int(widths.max())
    check_shape(len(widths), widest)
    # Every row is padded to the widest, so one freak line could multiply the memory needed.
    if widest * len(widths) > 10 * widths.sum() + 10**7:
        raise InputError(
            f"line {lines[widths.argmax()]} has {count(widest, 'field')}, far more than the others"
        )
