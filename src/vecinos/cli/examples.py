"""The rows that a command learns from, and the part that each column plays."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from vecinos.cli import console
from vecinos.cli.options import Columns, Features, Reading
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.tables import RawTable, Schema, choose_features, open_table
from vecinos.tables.columns import Form
from vecinos.tables.features import schema_of
from vecinos.tables.numbers import GAP_WORDS, common_unit, read_numbers
from vecinos.tables.wording import count, listing, quote

_PREDICTION = re.compile(r"prediction(?:_\d+)?")
_LONGEST_LABEL = 500
_MANY_VALUES = 20
_FEW_FRACTIONS = 10  # half-star ratings are classes


@dataclass(frozen=True)
class Examples:
    """Some rows of a table, as features and what goes with them."""

    table: RawTable
    schema: Schema
    rows: Ints  # positions in the table
    X: pl.DataFrame
    y: Array  # strings or floats; zeros where there is no target
    groups: Ints | None = None
    weights: Floats | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def class_sizes(self) -> dict[str, int]:
        return class_sizes(self.y)

    @property
    def has_classes(self) -> bool:
        return self.y.dtype.kind == "U"

    def sample(self, size: int, seed: int) -> Ints:
        """The positions of `size` rows drawn at random, in order."""
        return np.sort(np.random.default_rng(seed).choice(len(self), size, replace=False))

    def take(self, positions: Ints) -> Self:
        return replace(
            self,
            rows=self.rows[positions],
            X=self.X[positions],
            y=self.y[positions],
            groups=None if self.groups is None else self.groups[positions],
            weights=None if self.weights is None else self.weights[positions],
        )


def read(path: str, reading: Reading, schema: Schema | None = None) -> RawTable:
    return open_table(reading.table(path), schema)


def unlabelled(table: RawTable, columns: Features, target: str | None = None) -> Examples:
    """All the rows. A `target` is only kept out of the features."""
    schema = _schema(table, columns, target, ())
    X = schema.features(table)
    console.note(f"using {_describe(schema)}")
    return Examples(table, schema, np.arange(len(table)), X, np.zeros(len(table)))


def labelled(
    table: RawTable,
    columns: Columns,
    *,
    numeric: bool = False,
    sample_weight: str | None = None,
    text: str | None = None,
) -> Examples:
    """The rows that have a class, or a number if the target is `numeric`, and a weight above 0."""
    usual = table.declared_target or table.names[-1]
    target = usual if columns.target is None else table.find(columns.target)
    group = None if columns.group is None else table.find(columns.group)
    weight = None if sample_weight is None else table.find(sample_weight)
    documents = None if text is None else table.find(text)
    if target in (group, weight, documents, *table.find_all(columns.ignore or ())):
        raise InputError(
            f"column {quote(target)} is the target, so it can play no other part "
            "(--target names another)"
        )
    targets = _numbers(table, target) if numeric else _classes(table, target)
    if documents is None:
        schema = _schema(table, columns, target, [name for name in (group, weight) if name])
    else:
        schema = schema_of(table, {documents: Form("text")}, target)
    everyone = Examples(
        table,
        schema,
        np.arange(len(table)),
        schema.features(table),
        as_array(targets),
        None if group is None else _groups(table.labels(group)),
        None if weight is None else _weights(table, weight),
    )
    usable = targets.is_not_null().to_numpy()
    if everyone.weights is not None:
        usable = usable & (everyone.weights > 0)
    if not usable.any():
        weighted = " and a weight above 0" if weight else ""
        raise InputError(f"{table.source} has no row with a value in {quote(target)}{weighted}")
    examples = everyone if usable.all() else everyone.take(np.flatnonzero(usable))
    if not numeric and len(examples.class_sizes) == 1:
        raise InputError(
            f"column {quote(target)} has only one class, {quote(examples.y[0])}, so there is "
            "nothing to learn (--target names another column)"
        )

    _warn_of_predictions(schema)
    what = "a number" if numeric else f"{len(examples.class_sizes):,} classes"
    console.note(f"learning {quote(target)} ({what}) from {_describe(schema)}")
    if left_out := len(table) - len(examples):
        lack = f"no value in {quote(target)}" + (" or a weight of 0" if weight else "")
        console.note(f"not learning from {count(left_out, 'row')} with {lack}")
    return examples


def as_array(targets: pl.Series) -> Array:
    """Labels as fixed-width strings, which NumPy sorts quickly, or numbers as they are."""
    if targets.dtype != pl.String:
        return targets.to_numpy()
    return targets.fill_null("").to_numpy().astype(str)


def class_sizes(labels: Array) -> dict[str, int]:
    """The rows of each class, in the order that people expect: 2 before 10."""
    classes, sizes = np.unique(labels, return_counts=True)
    numbers = pl.Series(classes, dtype=pl.String).cast(pl.Float64, strict=False)
    order = np.argsort(numbers.to_numpy(), kind="stable")
    return dict(zip(classes[order].tolist(), sizes[order].tolist(), strict=True))


def _schema(
    table: RawTable, columns: Features, target: str | None, reserved: Collection[str]
) -> Schema:
    ignore = {*table.find_all(columns.ignore or ()), *reserved}
    only = table.find_all(columns.features or ())
    if target in only:
        raise InputError(f"column {quote(target)} is the target, so --features cannot name it")
    if only:
        ignore |= {*table.names} - {*only}
    keep = [*only, *table.find_all(columns.keep or ())]
    schema = choose_features(table, target=target, ignore=ignore, keep=keep)
    # Their order matters to a list of weights, and to latitude and longitude.
    ordered = {name: schema.forms[name] for name in only if name in schema.forms}
    return replace(schema, forms=ordered) if only else schema


def _warn_of_predictions(schema: Schema) -> None:
    """A table written by -o ends with a model's answers, which pass for its target or leak it."""
    for name in filter(_PREDICTION.fullmatch, schema.names):
        console.warn(f"column {quote(name)} may give the answer away; --ignore leaves it out")
    if schema.target and _PREDICTION.fullmatch(schema.target):
        console.warn(
            f"column {quote(schema.target)} may hold a model's answers and not the truth "
            "(--target names another)"
        )


def _describe(schema: Schema) -> str:
    names = schema.names
    return f"{count(len(names), 'feature')}: {listing(names, 8)}"


def _classes(table: RawTable, name: str) -> pl.Series:
    """The labels, unless they are measurements that the user took for classes."""
    labels = table.labels(name)
    if (labels.str.len_chars() > _LONGEST_LABEL).any():
        raise InputError(f"column {quote(name)} holds long texts, not classes (see --target)")
    distinct = labels.drop_nulls().unique()
    distinct = distinct.filter(~distinct.str.to_lowercase().is_in(GAP_WORDS))
    with_point, with_comma = (read_numbers(distinct, mark, common_unit(distinct)) for mark in ".,")
    values = with_point.fill_null(with_comma)
    if values.has_nulls() or name in table.find_all(table.options.categorical):
        return labels
    advice = "use vecinos regress for a quantity, or --target to name another column"
    scattered = 2 * len(values) > labels.count()
    if (values != values.floor()).any() and (scattered or len(values) > _FEW_FRACTIONS):
        raise InputError(
            f"column {quote(name)} holds {len(values):,} different numbers, not classes; {advice}, "
            "or give it to --categorical if they are classes after all"
        )
    if len(values) > _MANY_VALUES:
        console.warn(
            f"column {quote(name)} has {len(values):,} numbers, each taken as a class; {advice}"
        )
    return labels


def _numbers(table: RawTable, name: str) -> pl.Series:
    kind = table.column(name).form.kind
    if kind == "date":
        raise InputError(f"column {quote(name)} holds dates, not numbers (--target names another)")
    if kind == "category":
        raise InputError(
            f"column {quote(name)} holds categories, not numbers; use vecinos classify, "
            "or --target to name another column"
        )
    return table.numbers(name)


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
