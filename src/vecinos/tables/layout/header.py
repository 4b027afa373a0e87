"""The top of a file: titles, the header if there is one, and further rows of names or units."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, pairwise

from vecinos.runtime.errors import Argument, InputError, Message, see
from vecinos.tables.layout.rows import VALUE, Body, Row, ragged_error, skipped
from vecinos.tables.options import ReadOptions
from vecinos.tables.wording import either, name_key, quote

LABEL_NAMES = frozenset(["class", "label", "clase", "etiqueta"])

_MOST_SUBHEADERS = 3
_YEAR = re.compile(r"(?:19|20)\d\d")


def read_top(
    rows: Sequence[Row], body: Body, options: ReadOptions, expected: Collection[str] | None
) -> tuple[int, list[str], list[str]]:
    """How many rows come before the data, the header's cells if there is one, and notes."""
    if options.header is not False and (levels := _column_levels(rows, body)):
        note = f"the header has {levels} rows, as pandas writes columns with several levels"
        return levels, _names_of_levels(rows[:levels], body), [note]
    start = 0 if options.skip_rows is not None else _first_row(rows, body)
    has_header = options.header
    if has_header is None:
        has_header = _is_header(rows[start], rows[start + 1 :], body, expected)
    if not has_header:
        if start and options.header is None and body.delimiter == ",":
            _refuse_split_numbers(rows[start - 1], body)
        is_record = body.fits if expected is not None else lambda row: not body.is_remark(row)
        start = next((at for at in range(start) if is_record(rows[at])), start)
    has_groups = has_header and start > 0 and _groups_names(rows[start - 1], rows[start], body)
    top = start - 1 if has_groups else start
    notes: list[str] = []
    if top:
        notes.append(Message(skipped(rows[:top], "above the table"), see("skip_rows")))
    if not has_header:
        numbered = Message("there is no header, so columns are numbered", see("header"))
        return start, [], [*notes, numbered]

    header, *below = rows[start:]
    if body.values(header):
        # Above R's row names it is a field short, and R has changed what it took for names.
        lost = "if it is a record, it is lost"
        advice = Message(Argument("header", False), " if it is data") if body.fits(header) else lost
        doubt = f"line {header.line} is read as the header, though it has numbers"
        notes.append(Message(f"{doubt} (", advice, ")"))
    names = _header_cells(header, body)
    if has_groups:
        names = _joined(rows[top].cells, names)
    for at, row in enumerate(below[:_MOST_SUBHEADERS]):
        if not (later := below[at + 1 :]) or not body.fits(row):
            break
        # A row of dashes says "no units" in a training table, but in new data it wants an answer.
        if body.is_units(row) or (expected is None and set(row.filled) == {"-"}):
            notes.append(skipped([row], "of units below the header"))
        elif _is_subheader(row, names, later, body):
            notes.append(f"line {row.line} is read as a further row of the header")
            names = _joined(names, row.cells) if _has_groups(names, row, body) else names
        else:
            break
        start += 1
    return start + 1, names, notes


def _column_levels(rows: Sequence[Row], body: Body) -> int:
    """The rows down to one that names only the index, under names that stand over several."""
    first = min(body.measured, default=0)
    for at, row in enumerate(rows[2 : 2 + _MOST_SUBHEADERS], 2):
        names_index = first > 0 and any(row.cells[:first]) and not any(row.cells[first:])
        if names_index and row.line == rows[0].line + at and at + 1 < len(rows):
            top, lowest = (rows[level].cells[first : body.width] for level in (0, at - 1))
            is_grouped = top[0] and len({*top} - {""}) < len(top) and not body.values(rows[0])
            is_unlike = not body.values(rows[at - 1]) or len({*lowest}) < len(lowest)
            return at + 1 if is_grouped and all(lowest) and is_unlike else 0
    return 0


def _names_of_levels(rows: Sequence[Row], body: Body) -> list[str]:
    *levels, index = rows
    first = min(body.measured)
    filled = zip(*(_run_on(row.cells[first : body.width]) for row in levels), strict=True)
    return [*index.cells[:first], *map(" ".join, filled)]


def _run_on(names: Sequence[str]) -> list[str]:
    """Each name runs on over the empty cells to its right."""
    filled: Iterator[str] = accumulate(names, lambda previous, name: name or previous)
    return list(filled)


def _groups_names(above: Row, header: Row, body: Body) -> bool:
    """Whether the row above tells apart the columns that the header's own names do not."""
    if above.line + 1 != header.line or len(above.filled) < 2 or not body.fits(above):
        return False
    if not body.fits(header) or body.values(above):
        return False
    names = _joined(above.cells, header.cells[: body.width])
    own, joined = ({cells[at] for at in body.used} - {""} for cells in (header.cells, names))
    return len(own) < len(joined) == len(body.used)


def _has_groups(names: Sequence[str], row: Row, body: Body) -> bool:
    """Whether a name stands over several columns, which the row below tells apart."""
    return any(row.cells[at] and names[at] in ("", names[at - 1]) for at in body.used[1:])


def _joined(upper: Sequence[str], lower: Sequence[str]) -> list[str]:
    """A name for each column, with that of its group in front."""
    width = min(len(upper), len(lower))
    groups = _run_on(upper[:width])
    sizes = Counter(groups)
    return [
        f"{group} {name}".strip() if sizes[group] > 1 or not group else group
        for group, name in zip(groups, lower, strict=False)
    ]


def _is_subheader(row: Row, names: Sequence[str], later: Sequence[Row], body: Body) -> bool:
    """Whether a row under the names is unlike the records below it, as in a survey's export."""
    records = [other for other in later[_MOST_SUBHEADERS - 1 :] or later if body.fits(other)]
    columns = {at: Counter(other.cells[at] for other in records) for at in body.used}
    cells, values = row.cells, body.values(row)
    # A cell that is merged down repeats its name.
    continues = any(cells[at] in ("", names[at]) and "" not in columns[at] for at in body.used)
    first = body.used[0]
    if _counts_columns(row) and first not in body.measured and cells[first] not in columns[first]:
        return True
    has_groups = _has_groups(names, row, body)
    if values:
        are_years = all(_YEAR.fullmatch(cell) for cell in values) and len(values) > 1
        repeats = len({*values}) < len(values) == len(body.measured)
        return continues and has_groups and (are_years or repeats)
    # A survey's export spells a name out, asks its question, or has a word for any answer.
    respells = any(cells[at].replace(" ", "") == names[at] != cells[at] for at in body.used)
    answers = [at for at, seen in columns.items() if cells[at] and 3 * len(seen) <= len(records)]
    asks = sum(_are_questions([cells[at]]) and not _are_questions(columns[at]) for at in answers)
    if respells or asks > 1 or (continues and has_groups and "Response" in cells):
        return True
    if any(cells[at] and cells[at] in seen for at, seen in columns.items()):
        return False
    if words := body.words(row):
        # A first record may have words for its numbers too: absent, absent.
        phrases = {word for word in words if " " in word}
        are_phrases = len(phrases) > 1 and 2 * len(phrases) > len(words)
        is_json = all(cell[0] == "{" for cell in row.filled)
        return is_json or are_phrases or (has_groups and (continues or len(words) > 1))
    # Answers repeat in their column, where the word above them does not.
    is_alike = len({cells[at] for at in answers}) < len(answers) or has_groups
    return continues and (is_alike or "Response" in " ".join(cells)) and len(answers) > 0


def _are_questions(cells: Collection[str]) -> bool:
    return any(cell.endswith("?") and len(cell) > 1 for cell in cells)


def _refuse_split_numbers(above: Row, body: Body) -> None:
    """Decimal commas between commas widen the records, until their header passes for a title."""
    is_names = len(above.filled) == above.width > 1 and not any(map(VALUE.fullmatch, above.filled))
    if is_names and above.width < body.width <= 2 * above.width and above.cells[0][0] != "#":
        raise ragged_error(above.line, above.width, body.width)


def _first_row(rows: Sequence[Row], body: Body) -> int:
    """The first well-filled row, unless a better header follows (under group names, say)."""
    first = next((at for at, row in enumerate(rows) if body.is_full(row)), 0)
    if len(rows) > first + 2 and _counts_columns(rows[first]):
        below = rows[first + 1]
        if body.fits(below) and len(body.words(below)) > 1 and not body.values(below):
            first += 1
    best = -1
    for at, row in enumerate(rows[first:], first):
        names = len(set(row.filled)) if body.fits(row) else -1
        if names > best and (body.is_wordy(row) or not (body.measured or best >= 0)):
            first = at
        elif names >= 0 and 2 * len(body.values(row)) > len(body.measured) and body.is_full(row):
            break
        best = max(best, names)
    return first


def _is_header(
    row: Row, below: Sequence[Row], body: Body, expected: Collection[str] | None
) -> bool:
    known = {name_key(name) for name in expected or ()}
    named = len(known.intersection(map(name_key, row.filled))) if known else 0
    if named and 2 * named >= min(len(known), len(row.filled)):
        return True
    if not body.fits(row):
        return not any(map(VALUE.fullmatch, row.filled)) or row.width == body.width - 1
    if expected is not None:
        return len(body.words(row)) > len(body.values(row)) or _numbers_columns(row, below, body)
    if not body.measured:
        # Among words alone, a header is the row whose cells do not come again.
        again = sum(any(row.cells[at] == other.cells[at] for other in below) for at in body.used)
        return 2 * again < len(body.used)
    labels = LABEL_NAMES.intersection(cell.lower() for cell in row.cells)
    names_labels = labels.difference(cell.lower() for other in below for cell in other.cells)
    if body.is_wordy(row) or names_labels or _numbers_columns(row, below, body):
        return True
    if words := body.words(row):
        raise InputError(
            f"line {row.line} has both numbers and words, such as {quote(words[0])}, above columns "
            "of numbers; say whether it is a header with ",
            either("header", True, False),
        )
    return False


def _numbers_columns(row: Row, below: Sequence[Row], body: Body) -> bool:
    """Whether the row counts 0, 1, 2 as pandas does, or years or wavelengths, and no other does."""
    values, others = body.values(row), [body.values(other) for other in below]
    if not (step := _step(values)) or not others or step in map(_step, others):
        return False
    if values == ["0", "1"]:  # also a common record, though not above fractions
        return not all(cell.isdecimal() for cells in others for cell in cells)
    are_years = all(1900 < int(cell) < 2100 for cell in values)
    return len(values) >= 5 or values[:2] == ["0", "1"] or are_years


def _counts_columns(row: Row) -> bool:
    """Whether it has nothing but 1, 2, 3, or (1), (2), (3)."""
    numbers = [cell.strip("()") for cell in row.filled]
    return len(numbers) >= 3 and numbers[0] in ("0", "1") and _step(numbers) == 1


def _step(cells: Sequence[str]) -> int:
    """By how much the cells count up, or 0 if they do not."""
    if not all(cell.isdecimal() and len(cell) < 5 for cell in cells):
        return 0
    steps = {int(after) - int(before) for before, after in pairwise(cells)}
    return max(*steps, 0) if len(steps) == 1 else 0


def lacks_class_name(header: Row, body: Body) -> bool:
    """Whether it names only the numbers after a class. Their points rule out decimal commas."""
    return (
        1 < header.width == body.width - 1
        and [*body.measured] == [*range(1, body.width)]
        and 2 * len({row.cells[0] for row in body.rows}) <= len(body.rows)
        and any("." in row.cells[-1] for row in body.rows)
    )


def _header_cells(row: Row, body: Body) -> list[str]:
    if body.fits(row):
        return row.cells[: body.width]
    first_cells = [other.cells[0] for other in body.rows]
    # R names every column but the first, which holds its row names. Between commas, one field
    # too many is more likely a decimal comma.
    has_row_names = body.delimiter != "," and len(set(first_cells)) == len(first_cells)
    if (has_row_names and 1 < row.width == body.width - 1) or lacks_class_name(row, body):
        return ["", *row.cells[: row.width]]
    raise ragged_error(row.line, row.width, body.width)
