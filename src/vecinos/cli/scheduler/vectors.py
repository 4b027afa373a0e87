"""From a folder's cells to scaled rows of numbers."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from vecinos.cli import console
from vecinos.cli.examples import Examples
from vecinos.cli.model import Encoding
from vecinos.cli.recipe import CHOICE_ROWS
from vecinos.cli.scheduler.folders import CELLS_ON_THE_CLIENT
from vecinos.cli.space import Space
from vecinos.distributed.parquet import ParquetFolder
from vecinos.distributed.tasks import compute
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.tables import RawTable, Schema
from vecinos.tables.wording import listing, quote


def sample_rows(folder: ParquetFolder, seed: int) -> Ints:
    size = min(len(folder), CHOICE_ROWS, CELLS_ON_THE_CLIENT // len(folder.names))
    if size < len(folder):
        console.note(f"choosing the features, and any k, on a sample of {size:,} rows")
    return np.sort(np.random.default_rng(seed).choice(len(folder), size, replace=False))


def numeric(sample: Examples) -> Examples:
    if categorical := sample.schema.categorical:
        raise InputError(
            f"--scheduler takes only numbers as features, not {listing(categorical, 5)} "
            "(see --ignore)"
        )
    complete_features(sample.table, sample.schema)
    return sample


def complete_features(table: RawTable, schema: Schema) -> pl.DataFrame:
    features = schema.features(table)
    for column in features.iter_columns():
        if column.has_nulls():
            row = table.lines[column.is_null().arg_true()[0]]
            raise InputError(
                f"{table.source}, row {row:,}: column {quote(column.name)} has a gap, which "
                "--scheduler cannot fill (see --ignore)"
            )
    return features


def encoded(folder: ParquetFolder, schema: Schema, encoding: Encoding) -> Any:
    first = folder.take(np.arange(1))
    schema.features(first)  # names any column that the folder lacks
    columns = first.find_all(schema.names)
    parts = folder.each_piece(_vectors, columns, schema=schema, encoding=encoding)
    return folder.array(parts, np.float64, len(columns))


def _vectors(table: RawTable, schema: Schema, encoding: Encoding) -> Floats:
    return np.ascontiguousarray(encoding.apply(complete_features(table, schema)), np.float64)


def scaled_by_all(
    encoding: Encoding, space: Space, sample: Examples, folder: ParquetFolder
) -> Encoding:
    """The sample's encoding, with the means and deviations of all the rows that are learnt from."""
    rough, schema = encoding.vectorizer, sample.schema
    is_whole = len(sample.table) == len(folder)
    if is_whole or rough is None or not space.scale or space.metric == "haversine":
        return encoding
    # In the sample's units no square overflows, and from one of its rows a constant column is 0.
    origin, target = encoding.apply(sample.X[:1])[0], schema.target if sample.has_classes else None
    terms = {"schema": schema, "encoding": encoding, "origin": origin, "target": target}
    parts = folder.each_piece(_moments, [*schema.names, *filter(None, [target])], **terms)
    sizes, means, variances = map(np.array, zip(*filter(None, compute(parts)), strict=True))
    mean = np.average(means, 0, sizes)
    deviation = np.sqrt(np.average(variances + (means - mean) ** 2, 0, sizes))
    scales = np.where(deviation > 0, deviation, 1.0) * rough.scales
    centres = rough.centres + (space.metric != "cosine") * (origin + mean) * rough.scales
    return encoding._replace(
        vectorizer=replace(rough, centres=centres.tolist(), scales=scales.tolist())
    )


def _moments(
    table: RawTable, schema: Schema, encoding: Encoding, origin: Floats, target: str | None
) -> tuple[int, Floats, Floats] | None:
    X = _vectors(table, schema, encoding) - origin
    if target is not None:
        X = X[is_labelled(table, target)]
    return (len(X), X.mean(axis=0), X.var(axis=0)) if len(X) else None


def is_labelled(table: RawTable, target: str) -> Array:
    return table.labels(target).is_not_null().to_numpy()
