"""The rows that a model learns from, and the part that each column plays."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from vecinos.encoding.arguments import as_list
from vecinos.neighbors.classifier import KNeighborsClassifier
from vecinos.neighbors.regressor import KNeighborsRegressor
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import Argument, InputError, Message, see
from vecinos.runtime.notes import note, warn
from vecinos.tables import RawTable, Schema, choose_features
from vecinos.tables.features import looks_like_codes, schema_of
from vecinos.tables.values.numbers import MISSING_WORDS, common_unit, read_numbers
from vecinos.tables.values.types import ColumnType
from vecinos.tables.wording import count, listing, quote
from vecinos.workflow.model.dependence import (
    added_columns,
    filled_cells,
    subject_column,
    time_column,
    warn_of_predictions,
)
from vecinos.workflow.model.options import Columns

_BY_ROW = ("rows", "X", "y", "groups", "weights", "times", "copies")
_LONGEST_LABEL = 500
_MANY_VALUES = 20
_FEW_FRACTIONS = 10  # half-star ratings are classes
_OTHER_TARGET = Message(" (", Argument("target", ...), " names another column)")


@dataclass(frozen=True)
class TrainingData:
    """Some rows of a table, as features and what goes with them."""

    table: RawTable
    schema: Schema
    rows: Ints  # positions in the table
    X: pl.DataFrame
    y: Array  # strings or floats; zeros where there is no target
    groups: Ints | None = None
    weights: Floats | None = None
    times: Floats | None = None  # if later rows are to be predicted from earlier ones
    copies: Ints | None = None  # a number that a row shares with its copies, once they are sought

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def has_classes(self) -> bool:
        return self.y.dtype.kind == "U"

    @cached_property
    def class_sizes(self) -> dict[str, int]:
        return class_sizes(self.y) if self.has_classes else {}

    @cached_property
    def class_values(self) -> Array | None:
        """The classes of `class_sizes` as the table has them, unless that is as text."""
        cells = column_of(self.table.cells, str(self.schema.target)) if self.has_classes else None
        is_text = cells is not None and cells.dtype in (pl.String, pl.Categorical, pl.Enum)
        if cells is None or is_text or self.schema.blank_label is not None:
            return None
        return cells.gather(self.first_rows([*self.class_sizes])).to_numpy()

    @property
    def ids(self) -> list[str] | None:
        name = self.schema.id
        return None if name is None else self.table.texts(name).gather(self.rows).to_list()

    def first_rows(self, labels: Any) -> Ints:
        """For each label, the position in the table of the first row of that class."""
        classes, first = np.unique(self.y, return_index=True)
        return np.asarray(self.rows[first[np.searchsorted(classes, labels)]])

    def label_of(self, value: Any, argument: str) -> str:
        """The class that an argument names, as text or in the type of the table's column."""
        labels = [*self.class_sizes]
        values = [] if self.class_values is None else self.class_values.tolist()
        if value in values:
            return labels[values.index(value)]
        return one_of(str(value), argument, labels)

    def sample(self, size: int, seed: int) -> Ints:
        """The positions of `size` rows drawn at random, in order."""
        return np.sort(np.random.default_rng(seed).choice(len(self), size, replace=False))

    def take(self, positions: Ints) -> Self:
        by_row = {name: getattr(self, name) for name in _BY_ROW}
        return replace(self, **{n: its[positions] for n, its in by_row.items() if its is not None})


def unlabeled(table: RawTable, columns: Columns) -> TrainingData:
    """All the rows. A target is only kept out of the features."""
    table = _with_categories(table, columns)
    schema = _schema(table, columns, _find(table, columns.target), ())
    X = schema.features(table)
    note(f"using {_describe(schema)}")
    return TrainingData(table, schema, np.arange(len(table)), X, np.zeros(len(table)))


def labeled(table: RawTable, columns: Columns, *, numeric: bool = False) -> TrainingData:
    """The rows that have a class, or a number if the target is `numeric`, and a weight above 0."""
    table = _with_categories(table, columns)
    target = find_target(table, columns.target)
    ignored = find_all(table, columns.ignore)
    if columns.sample_weight is None and table.declared_weight not in ignored:
        columns = replace(columns, sample_weight=table.declared_weight)
    parts = columns.group, columns.sample_weight, columns.text, columns.id
    group, weight, text, id_column = (_find(table, name) for name in parts)
    _check_target(target, [group, weight, text, id_column, *ignored])
    column_type = _target_type(table, target, find_all(table, columns.keep)) if numeric else None
    targets = table.use(target, column_type) if column_type else _classes(table, target)
    if (blank_label := columns.blank_label) is not None:
        if numeric:
            raise InputError(Argument("blank_label"), " names a class, and a number has none")
        targets = targets.fill_null(blank_label := str(blank_label))
    if group is None and not columns.time:
        group = _subject(table, columns, targets, {target, weight, text})
    answers = _answers(table, columns, target) if text is None else []
    schema = _schema(table, columns, target, [*filter(None, (group, weight, id_column)), *answers])
    schema = replace(schema, id=id_column, blank_label=blank_label, target_type=column_type)
    everyone = TrainingData(
        table,
        schema,
        np.arange(len(table)),
        _unfilled(schema.features(table), table, target),
        as_array(targets),
        None if group is None else _groups(table.labels(group)),
        None if weight is None else _weights(table, weight),
    )
    if (is_filled := filled_cells(table, target)).any():
        values = count(is_filled.sum(), "value")
        note(f"{values} of {quote(target)} came from fill: taken as missing")
    usable = targets.is_not_null().to_numpy() & ~is_filled
    if everyone.weights is not None:
        usable = usable & (everyone.weights > 0)
    if not usable.any():
        weighted = " and a weight above 0" if weight else ""
        raise InputError(f"{table.source} has no row with a value in {quote(target)}{weighted}")
    data = everyone if usable.all() else everyone.take(np.flatnonzero(usable))
    if len(data.class_sizes) == 1:
        only = f"column {quote(target)} has only one class, {quote(data.y[0])}"
        blank = "; ", Argument("blank_label", "no"), " makes a class of its empty cells"
        advice = blank if targets.has_nulls() else [_OTHER_TARGET]
        raise InputError(f"{only}, so there is nothing to learn", *advice)

    warn_of_predictions(schema)
    what = "a number" if numeric else f"{len(data.class_sizes):,} classes"
    note(f"learning {quote(target)} ({what}) from {_describe(schema)}")
    if left_out := len(table) - len(data):
        lack = f"no value in {quote(target)}" + (" or a weight of 0" if weight else "")
        note(f"not learning from {count(left_out, 'row')} with {lack}")
    return replace(data, times=_times(data, columns.time))


def _subject(
    table: RawTable, columns: Columns, targets: pl.Series, taken: set[str | None]
) -> str | None:
    for wanted in columns.keep, columns.features, columns.categorical, table.options.categorical:
        taken = taken | {*find_all(table, wanted)}
    names = [name for name in table.plain_names if name not in {*taken, *added_columns(table)}]
    if (name := subject_column(table, names, targets)) is not None:
        alike = f"rows that share their {quote(name)} are tested together, and it is no feature ("
        note(alike, Argument("keep", [name]), " is for new rows that have the same ones)")
    return name


def _answers(table: RawTable, columns: Columns, target: str) -> list[str]:
    """The columns that a command has added, unless the user wants them."""
    wanted = {target, *find_all(table, columns.keep), *find_all(table, columns.features)}
    if names := [name for name in added_columns(table) if name not in wanted]:
        note(f"leaving out {listing(names, 4)}, which a command has added", see("keep"))
    return names


def _unfilled(X: pl.DataFrame, table: RawTable, target: str) -> pl.DataFrame:
    """Without the cells that `fill` may have worked out from this target."""
    if target == find_target(table, None) or not added_columns(table):
        return X
    filled = {name: np.flatnonzero(filled_cells(table, name)) for name in X.columns}
    if filled := {name: rows for name, rows in filled.items() if len(rows)}:
        note(f"the cells that fill wrote count as missing, as they may give {quote(target)} away")
    return X.with_columns(
        column_of(X, n).scatter(rows, None).alias(n) for n, rows in filled.items()
    )


def _times(data: TrainingData, time: Any) -> Floats | None:
    table = data.table
    if time is False or (time is None and data.groups is not None):
        return None
    if (name := _find(table, time) or time_column(table, data.schema, data.rows, data.y)) is None:
        return None
    _check_target(data.schema.target, [name])
    times = table.column(name).values.gather(data.rows)
    if not times.dtype.is_numeric() or times.has_nulls():
        needs = f" needs a date or a number in each row, which {quote(name)} does not have"
        raise InputError(Argument("time"), needs)
    if time is None:
        order = f"the rows follow {quote(name)}, so each is tested on a model of earlier ones ("
        note(order, Argument("time", False), " shuffles them)")
    return times.to_numpy()


def find_target(table: RawTable, target: Any) -> str:
    last = table.names[-1 - len(added_columns(table))]
    return _find(table, target) or table.declared_target or last


def find_all(table: RawTable, columns: Any) -> list[str]:
    """A number is a position only where it is no name, as 0, 1 and 2 are in a pandas frame."""
    return table.find_all(map(str, as_list(columns)))


def column_of(frame: pl.DataFrame, name: str) -> pl.Series:
    """A column without its name, which Polars would read as a pattern if it were ^c$."""
    return frame.get_column(name).alias("")


def one_of(name: str, argument: str, names: Collection[str]) -> str:
    if not isinstance(name, str) or name not in names:
        choices = listing([*names], 30)
        raise InputError(Argument(argument), f" has {quote(name)}, which is none of {choices}")
    return name


def as_array(targets: pl.Series) -> Array:
    """Labels as fixed-width strings, which NumPy sorts quickly, or numbers as they are."""
    if targets.dtype != pl.String:
        return targets.to_numpy()
    # Every row takes the room of the longest label, and one so long is no class of any model.
    return targets.fill_null("").str.head(_LONGEST_LABEL + 1).to_numpy().astype(str)


def class_sizes(labels: Array) -> dict[str, int]:
    """The rows of each class, in the order that people expect: 2 before 10."""
    classes, sizes = np.unique(labels, return_counts=True)
    numbers = pl.Series(classes, dtype=pl.String).cast(pl.Float64, strict=False)
    order = np.argsort(numbers.to_numpy(), kind="stable")
    return dict(zip(classes[order].tolist(), sizes[order].tolist(), strict=True))


def _find(table: RawTable, column: Any) -> str | None:
    return None if column is None else table.find(str(column))


def _check_target(target: str | None, others: Collection[str | None]) -> None:
    if target in others:
        raise InputError(
            f"column {quote(target)} is the target, so it can play no other part", _OTHER_TARGET
        )


def _with_categories(table: RawTable, columns: Columns) -> RawTable:
    if not (names := find_all(table, columns.categorical)):
        return table
    options = replace(table.options, categorical=(*table.options.categorical, *names))
    return replace(table, options=options)


def _schema(
    table: RawTable, columns: Columns, target: str | None, reserved: Collection[str]
) -> Schema:
    if (text := _find(table, columns.text)) is not None:
        _check_target(target, [text])
        return schema_of(table, {text: ColumnType("text")}, target)
    ignore = {*find_all(table, columns.ignore), *reserved}
    only, keep = find_all(table, columns.features), find_all(table, columns.keep)
    if target in only:
        raise InputError(
            f"column {quote(target)} is the target, so ", Argument("features"), " cannot name it"
        )
    if only:
        ignore |= {*table.names} - {*only}
    schema = choose_features(table, target=target, ignore=ignore, keep=[*only, *keep])
    for argument, names in ("features", only), ("keep", keep):
        if unused := [name for name in names if name not in (*schema.types, target)]:
            note(Argument(argument), f" has no effect on {listing(unused)}, left out by another")
    # Their order matters to a list of weights, and to latitude and longitude.
    ordered = {name: schema.types[name] for name in only if name in schema.types}
    return replace(schema, types=ordered) if only else schema


def _describe(schema: Schema) -> str:
    return f"{count(len(schema.names), 'feature')}: {listing(schema.names, 8)}"


def has_measurements(table: RawTable, columns: Columns) -> bool:
    """Whether the target holds quantities: many fractions, or whole numbers with gaps between.

    Whole numbers that count up, as 1 to 40 do, may as well name people.
    """
    table = _with_categories(table, columns)
    values = _distinct_numbers(table, name := find_target(table, columns.target))
    if _are_fractions(values, table.column(name, ColumnType("category")).values.count()):
        return True
    is_spread = len(values) > _MANY_VALUES and np.ptp(values.to_numpy()) > 1.5 * len(values)
    return bool(is_spread) and not looks_like_codes(table, name)


def _distinct_numbers(table: RawTable, name: str) -> pl.Series:
    """None, unless every label is a number."""
    distinct = table.column(name, ColumnType("category")).values.drop_nulls().unique()
    distinct = distinct.filter(~distinct.str.to_lowercase().is_in(MISSING_WORDS))
    with_point, with_comma = (read_numbers(distinct, mark, common_unit(distinct)) for mark in ".,")
    values = with_point.fill_null(with_comma)
    are_labels = values.has_nulls() or name in table.find_all(table.options.categorical)
    return values.clear() if are_labels else values


def _are_fractions(values: pl.Series, n_rows: int) -> bool:
    are_many = 2 * len(values) > n_rows or len(values) > _FEW_FRACTIONS
    return are_many and bool((values != values.floor()).any())


def _classes(table: RawTable, name: str) -> pl.Series:
    """The labels, unless they are measurements that the user took for classes."""
    labels, column = table.categories(name), f"column {quote(name)}"
    if (labels.str.len_chars() > _LONGEST_LABEL).any():
        raise InputError(f"{column} holds long texts, not classes", _OTHER_TARGET)
    values = _distinct_numbers(table, name)
    regress = Message("; use ", Argument("estimator", KNeighborsRegressor()), " for a quantity")
    if _are_fractions(values, labels.count()):
        raise InputError(
            f"{column} holds {len(values):,} different numbers, not classes",
            regress,
            ", or give it to ",
            Argument("categorical", ...),
            " if they are classes after all",
            _OTHER_TARGET,
        )
    if len(values) > _MANY_VALUES:
        warn(f"{column} has {len(values):,} numbers, each taken as a class", regress, _OTHER_TARGET)
    return labels


def _target_type(table: RawTable, name: str, keep: Collection[str]) -> ColumnType:
    kind, column = table.column(name).type.kind, f"column {quote(name)}"
    if kind == "date":
        advice = "to predict them, write them as numbers, such as of days or minutes"
        raise InputError(f"{column} holds dates, times or durations; {advice}", _OTHER_TARGET)
    if kind == "category":
        classify = Argument("estimator", KNeighborsClassifier())
        raise InputError(f"{column} holds categories, not numbers; use ", classify, _OTHER_TARGET)
    return table.learn(name, finds_codes=name not in keep)


def _groups(labels: pl.Series) -> Ints:
    """A number for each group. A row with no group is one of its own."""
    codes = labels.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    return np.where(codes > 0, codes, -1 - np.arange(len(codes)))


def _weights(table: RawTable, name: str) -> Floats:
    weights: Floats = table.numbers(name).to_numpy()
    if len(bad := np.flatnonzero(~(weights >= 0))):
        raise InputError(
            f"{table.source}, line {table.lines[bad[0]]}, column {quote(name)}: a weight must be "
            "a number, 0 or more"
        )
    return weights
