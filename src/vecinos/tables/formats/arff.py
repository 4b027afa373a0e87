"""From ARFF and KEEL to a grid of cells, by the rules of Weka's own reader."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from vecinos.runtime.errors import InputError
from vecinos.tables.formats.grid import CellGrid, parsing
from vecinos.tables.limits import check_shape
from vecinos.tables.wording import count, quote, unique_names

ARFF_START = re.compile(rb"(?:\s|%[^\r\n]*+)*+@relation\b", re.IGNORECASE)

# Commas and spaces separate alike. A quote that is never closed is a token of its own.
_TOKEN = re.compile(r"""%.*|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[{}'"]|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_JAVA_FIELD = re.compile(r"'[^']*'|([A-Za-z])\1*|%")
_DATE_FIELDS = {"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j"}
_DATE_FIELDS |= {"H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%3f", "a": "%p", "%": "%%"}
_DATE_FIELDS |= {"EEEE": "%A", "E": "%a", "Z": "%#z", "X": "%#z", "z": "%Z"}


class _Attribute(NamedTuple):
    name: str
    kind: str  # nominal, numeric, string or date
    details: list[str]  # the nominal values, or the date's pattern


def read_arff(text: str) -> CellGrid:
    attributes: list[_Attribute] = []
    outputs: list[str] = []
    numbered = enumerate(re.split(r"\r\n?|\n", text), 1)
    lines = [(at, line, tokens) for at, line in numbered if (tokens := _tokens(line))]
    start = next((at for at, (*_, t) in enumerate(lines) if t[0].lower() == "@data"), None)
    if start is None:
        raise InputError("starts as an ARFF file but has no @data line")
    for number, _, (keyword, *tokens) in lines[:start]:
        if keyword.lower() == "@attribute":
            attributes.append(_attribute(number, tokens))
        elif keyword.lower() in ("@output", "@outputs"):
            outputs = [*map(_unquoted, tokens)]
    lines = lines[start + 1 :]
    check_shape(len(lines), len(attributes))

    rows, weights = [], {}
    # A sparse row leaves out zeros, and a nominal attribute's first value.
    zeros = [a.details[0] if a.kind == "nominal" else "0" for a in attributes]
    for number, line, tokens in lines:
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            weights[number] = tokens[-2]
            del tokens[-3:]
        if tokens[0] == "{":
            tokens = _dense(number, tokens, zeros)
        elif len(tokens) != len(zeros) == line.count(",") + 1 and not re.search("['\"%{]", line):
            tokens = [cell.strip() or "?" for cell in line.split(",")]  # with empty cells
        if len(tokens) != len(zeros):
            has = f"line {number} has {count(len(tokens), 'value')}"
            raise InputError(f"{has} for {count(len(zeros), 'attribute')}")
        rows.append([None if token in ("?", "<null>") else _unquoted(token) for token in tokens])
    numbers = np.array([number for number, *_ in lines])
    columns = enumerate(zip(attributes, zip(*rows, strict=True), strict=False))
    cells = {str(at): _column(a, pl.Series(c, dtype=pl.String), numbers) for at, (a, c) in columns}
    names = [attribute.name for attribute in attributes]
    target = next((name for name in reversed(outputs) if name in names), None)
    weight = None
    if {*weights.values()} - {"1", "1.0"}:
        weight = unique_names([*names, "weight"])[-1]
        cells[weight], names = pl.Series([weights.get(at, "1") for at in numbers]), [*names, weight]
    grid = CellGrid.whole(pl.DataFrame(cells), "ARFF", names)
    index = frozenset([weight] if weight else [])
    return replace(grid, lines=numbers, target=target, weight=weight, index=index)


def _tokens(line: str) -> list[str]:
    tokens = _TOKEN.findall(line)
    return tokens[:-1] if tokens and tokens[-1][0] == "%" else tokens


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])


def _attribute(line: int, tokens: list[str]) -> _Attribute:
    name, kind, *details = [*map(_unquoted, tokens), "", ""][: max(2, len(tokens))]
    if kind == "{" and "}" in details[1:]:
        return _Attribute(name, "nominal", details[: details.index("}")])
    kind = kind.lower().partition("[")[0]  # KEEL adds a range.
    if kind not in ("numeric", "real", "integer", "string", "date"):
        kinds = "numeric, string, date or a list of values in braces"
        raise InputError(f"line {line}: attribute {quote(name)} is {quote(kind)}, not {kinds}")
    return _Attribute(name, kind, details)


def _dense(line: int, tokens: list[str], zeros: list[str]) -> list[str]:
    values, places = [*zeros], tokens[1:-1:2]
    is_valid = all(re.fullmatch("[0-9]{1,9}", at) and int(at) < len(zeros) for at in places)
    if tokens[-1] != "}" or len(tokens) % 2 or not is_valid:
        raise InputError(f"line {line} is not pairs of an attribute's number and its value")
    for at, value in zip(places, tokens[2::2], strict=True):
        values[int(at)] = value
    return values


def _column(attribute: _Attribute, cells: pl.Series, lines: np.ndarray) -> pl.Series:
    name, kind, details = attribute
    if kind == "nominal":
        values, is_wrong = cells.cast(pl.Categorical), ~cells.is_in(details)
    elif kind == "date" and details:
        with parsing("ARFF file"):
            pattern = _JAVA_FIELD.sub(_date_field, details[0])
            values = _dates(cells, pattern)
        is_wrong = values.is_null() & cells.is_not_null()
    else:
        return cells
    for row in is_wrong.arg_true():
        raise InputError(
            f"{quote(cells[row])} on line {lines[row]} is not as attribute {quote(name)} declares"
        )
    return values


def _date_field(found: re.Match[str]) -> str:
    """From a field of Java's SimpleDateFormat to that of strftime."""
    if (field := found[0])[0] == "'":
        return field[1:-1].replace("%", "%%") or "'"
    return _DATE_FIELDS.get(field) or _DATE_FIELDS[field[0]]


def _dates(cells: pl.Series, pattern: str) -> pl.Series:
    """As in Java, the fields that a pattern lacks are those of the first moment of 1970."""
    for field, others, first in ("%Y", "yY", "1970"), ("%m", "mbBj", "1"), ("%d", "dj", "1"):
        if not re.search(f"%[{others}]", pattern):
            cells, pattern = cells + f"|{first}", f"{pattern}|{field}"
    if not re.search("%[HI]", pattern):
        return cells.str.to_date(pattern, strict=False)
    if "%M" not in pattern:
        cells, pattern = cells + "|0", f"{pattern}|%M"
    return cells.str.to_datetime(pattern, strict=False)
