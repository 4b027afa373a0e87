"""Columns that show a table's rows not to be independent: a subject, a time, an earlier answer.

A model that is tested on such rows as if they were would score better than it will on new ones.
"""

import re
from contextlib import suppress
from itertools import takewhile

import numpy as np
import polars as pl

from vecinos.runtime.arrays import Array, Bools, Ints
from vecinos.runtime.errors import InputError, see
from vecinos.runtime.notes import warn
from vecinos.tables.features import ID_NAME
from vecinos.tables.raw_table import RawTable
from vecinos.tables.schema import Schema
from vecinos.tables.values.dates import looks_like_dates
from vecinos.tables.wording import name_key, quote
from vecinos.workflow.checks.leaks import agreement_along

_PERSON = re.compile(
    r"(?:id.?)?(?:patient|paciente|subject|sujeto|participante?|speaker|hablante|persona?|donor|"
    r"household|hogar|customer|cliente?|user|usuario|student|alumno|animal)"
    r"(?:.?(?:id|no|num|number|code|name))?"
)
_TIME = re.compile(r"time|timestamp|tiempo|step|period|periodo|year|ano|año|week|semana|day|d[ií]a")
_BIRTH = re.compile(r"birth|born|naci|\bdob\b")
_PREDICTION = re.compile(r"prediction(?:_\d+)?")
_ADDED = re.compile(
    r"(?:prediction|support|rejected_by|neighbours|vote|prior|low|high|cluster|distance|filled)"
    r"(?:_\d+)?|(?:probability|adjustment)_.*"
)
_FEWEST_PEOPLE = 5
_FEWEST_IDS = 20
_MOST_ROWS_OF_AN_ID = 20  # on average; with more, it may be a shop or a region
_REPEATING = 0.95  # the most distinct values, as a share of the rows
_FEWEST_TIMES = 10
_FEWEST_TIMED_ROWS = 30
_IN_ORDER = 0.9  # the share of the steps, where several series follow one another
_PERSISTENT = 0.5


def subject_column(table: RawTable, names: list[str], targets: pl.Series) -> str | None:
    """The one of these columns, if any, that says whom or what several rows are about."""
    found = {}
    for name in names:
        is_person, is_id = _PERSON.fullmatch(name_key(name)), ID_NAME.search(name)
        if not (is_person or is_id or table.texts(name).head(20).str.contains(r"\p{L}").all()):
            continue
        labels = table.labels(name)
        n_values, n_rows = labels.drop_nulls().n_unique(), labels.count()
        is_coded = labels.drop_nulls().head(20).str.contains(r"\d").all()
        fewest = _FEWEST_PEOPLE if is_person and is_coded else _FEWEST_IDS
        if not fewest <= n_values <= _REPEATING * n_rows:
            continue
        if targets.dtype == pl.String and 2 * targets.n_unique() > n_values:
            continue  # it is the class, by another name
        has_few_rows = n_rows <= _MOST_ROWS_OF_AN_ID * n_values
        if (
            is_person
            or (is_id and has_few_rows)
            or ((is_id or has_few_rows) and _has_one_target_each(labels, targets))
        ):
            found[name] = n_values
    return min(found, key=found.__getitem__, default=None)


def _has_one_target_each(labels: pl.Series, targets: pl.Series) -> bool:
    """Whether the rows of a label agree in their target, where by chance many would not."""
    rows = pl.DataFrame({"label": labels, "target": targets}).drop_nulls()
    shuffled = rows.with_columns(pl.col("target").shuffle(0))
    found, by_chance = (each.n_unique() - each["label"].n_unique() for each in (rows, shuffled))
    return by_chance >= _FEWEST_IDS and 50 * found <= by_chance


def time_column(table: RawTable, schema: Schema, rows: Ints, y: Array) -> str | None:
    """The column of times by which these rows are in order, or along which their target drifts."""
    for name in table.plain_names if len(rows) >= _FEWEST_TIMED_ROWS else ():
        learnt = schema.types.get(name)
        is_date = learnt.kind == "date" if learnt else looks_like_dates(table.texts(name))
        if name == schema.target or _BIRTH.search(name_key(name)):
            continue
        if is_date or _TIME.fullmatch(name_key(name)):
            with suppress(InputError):
                times = table.column(name).values.gather(rows)
                if times.dtype.is_numeric() and _follows(times, y, is_date):
                    return name
    return None


def _follows(times: pl.Series, y: Array, is_date: bool) -> bool:
    if times.has_nulls() or times.n_unique() < _FEWEST_TIMES:
        return False
    steps = np.diff(times.to_numpy())
    rising = np.mean(steps[steps != 0] > 0)
    if max(rising, 1 - rising) >= (_IN_ORDER if is_date else 1):
        return True
    return is_date and agreement_along(times, y) >= _PERSISTENT


def added_columns(table: RawTable) -> list[str]:
    """The last columns, if they are those that a command puts beside a table that it answers."""
    names = table.names
    ending = [*takewhile(_ADDED.fullmatch, reversed(names[1:]))][::-1]
    for at, name in enumerate(ending):
        is_clustering = name == "cluster" and ending[at + 1 : at + 2] == ["distance"]
        if is_clustering or table.lists_filled_cells(name) or _answers_another(table, name):
            return ending[at:]
    return []


def _answers_another(table: RawTable, name: str) -> bool:
    """Classes that no other column has are the table's only labels, whoever wrote them."""
    if not _PREDICTION.fullmatch(name):
        return False
    answers = table.labels(name).drop_nulls()
    if not answers.str.contains(r"^\p{L}").any():
        return True
    others = (table.labels(other) for other in table.plain_names if other != name)
    return any(2 * answers.is_in(labels.implode()).sum() > len(answers) for labels in others)


def warn_of_predictions(schema: Schema) -> None:
    """Where they are not at the table's end, a model's answers cannot be told from the user's."""
    for name in filter(_PREDICTION.fullmatch, schema.names):
        warn(f"column {quote(name)} may give the answer away", see("ignore"))
    if _PREDICTION.fullmatch(target := str(schema.target)):
        warn(f"column {quote(target)} may hold a model's answers and not the truth", see("target"))


def filled_cells(table: RawTable, name: str) -> Bools:
    """The cells of a column that `fill` has written, as far as the table says."""
    is_filled = np.zeros(len(table), bool)
    for mark in filter(table.lists_filled_cells, added_columns(table)):
        listed = ", " + table.texts(mark) + ", "
        is_filled |= listed.str.contains(f", {name}, ", literal=True).to_numpy()
    return is_filled
