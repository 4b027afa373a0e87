"""A Parquet folder's columns as Dask arrays, and the totals that a summary needs of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import polars as pl

from vecinos.distributed.chunks import chunks_of
from vecinos.distributed.parquet import ParquetFolder
from vecinos.distributed.tasks import add, combined, compute
from vecinos.encoding.vectors import Vectorizer
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.tables import RawTable, Schema
from vecinos.tables.wording import quote

_MOST_CLASSES = 1000


def complete_features(table: RawTable, schema: Schema) -> pl.DataFrame:
    features = schema.features(table)
    for column in features:
        if column.has_nulls():
            row = table.lines[column.alias("").is_null().arg_true()[0]]
            where = f"{table.source}, row {row:,}: column {quote(column.name)} has a missing value"
            raise InputError(where, ", which Dask's workers cannot fill", see("ignore"))
    return features


def vectors(folder: ParquetFolder, schema: Schema, vectorizer: Vectorizer | None) -> da.Array:
    first = folder.take(np.arange(1))
    schema.features(first)  # names any column that the folder lacks
    columns = first.find_all(schema.names)
    read = partial(_vectors, schema=schema, vectorizer=vectorizer)
    return folder.array(read, columns, np.float64, len(columns))


def _vectors(table: RawTable, schema: Schema, vectorizer: Vectorizer | None) -> Floats:
    features = complete_features(table, schema)
    rows = features.to_numpy() if vectorizer is None else vectorizer.transform(features)
    return np.ascontiguousarray(rows, np.float64)


def labels(folder: ParquetFolder, target: str, dtype: Any, missing: str) -> da.Array:
    def read(table: RawTable) -> Array:
        return table.labels(target).fill_null(missing).to_numpy().astype(dtype)

    return folder.array(read, [target], dtype)


def has_label(folder: ParquetFolder, target: str) -> da.Array:
    return folder.array(partial(_has_label, target=target), [target], bool)


def _has_label(table: RawTable, target: str) -> Array:
    return table.labels(target).is_not_null().to_numpy()


def rescaled(
    rough: Vectorizer, folder: ParquetFolder, schema: Schema, target: str | None, center: bool
) -> Vectorizer:
    """A sample's scaling, with the means and deviations of all the rows that have a `target`."""
    # In the sample's units no square overflows, and from one of the rows a constant column is 0.
    origin = _vectors(folder.take(np.arange(1)), schema, rough)[0]

    def moments(table: RawTable) -> tuple[int, Floats, Floats] | None:
        X = _vectors(table, schema, rough) - origin
        if target is not None:
            X = X[_has_label(table, target)]
        return (len(X), X.mean(axis=0), X.var(axis=0)) if len(X) else None

    parts = folder.each_piece(moments, [*schema.names, *filter(None, [target])])
    sizes, means, variances = map(np.array, zip(*filter(None, compute(parts)), strict=True))
    mean = np.average(means, 0, sizes)
    deviation = np.sqrt(np.average(variances + (means - mean) ** 2, 0, sizes))
    scales = np.where(deviation > 0, deviation, 1.0) * rough.scales
    centers = rough.centres + center * (origin + mean) * rough.scales
    return replace(rough, centres=centers.tolist(), scales=scales.tolist())


def count_pairs(folder: ParquetFolder, target: str, answers: Any = None) -> pl.DataFrame:
    """How many `rows` have each `label` and `answer`, and the position of the `first` of them."""
    starts = folder.starts[:-1]
    chunks = [0] * len(starts) if answers is None else chunks_of(answers)
    parts = folder.each_piece(partial(_count_pairs, target=target), [target], starts, chunks)
    pairs: pl.DataFrame = combined(_add_pairs, parts, target=target).compute()
    return pairs


def _count_pairs(table: RawTable, start: int, answers: Any, target: str) -> pl.DataFrame:
    rows = {"label": table.labels(target), "answer": answers, "rows": np.ones(len(table), np.int64)}
    pairs = pl.DataFrame(rows | {"first": start + np.arange(len(table))})
    return _add_pairs(pairs.drop_nulls(), target=target)


def _add_pairs(*parts: pl.DataFrame, target: str) -> pl.DataFrame:
    pairs = pl.concat(parts).group_by("label", "answer").agg(pl.sum("rows"), pl.min("first"))
    if pairs["label"].n_unique() > _MOST_CLASSES:
        most = f"column {quote(target)} has more than {_MOST_CLASSES:,} values, the most classes "
        raise InputError(most, "that ", Argument("scheduler"), " takes", see("target"))
    return pairs


def cluster_means(
    folder: ParquetFolder, schema: Schema, clusters: da.Array, k: int
) -> tuple[Ints, Floats]:
    """Each cluster's rows, and its mean of each feature."""

    def add_up(table: RawTable, own_clusters: Array) -> Floats:
        columns = [None, *complete_features(table, schema).to_numpy().T]
        return np.column_stack([np.bincount(own_clusters, column, k) for column in columns])

    sums = combined(add, folder.each_piece(add_up, schema.names, chunks_of(clusters))).compute()
    return sums[:, 0].astype(np.int64), sums[:, 1:] / np.where(sums[:, :1], sums[:, :1], np.nan)


def by_row(function: Callable[[Floats], Floats], X: da.Array) -> da.Array:
    """A function that gives a number for each row."""
    return X.map_blocks(function, drop_axis=1, meta=np.empty(0))
