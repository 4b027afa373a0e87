"""Classes and answers, counted on the workers."""

import math
from typing import Any

import numpy as np
import polars as pl

from vecinos.cli.console import Grid, Result, percent
from vecinos.cli.examples import class_sizes
from vecinos.cli.model import Model
from vecinos.distributed.chunks import chunks_of
from vecinos.distributed.parquet import ParquetFolder
from vecinos.distributed.tasks import combined
from vecinos.runtime.arrays import Array, Ints
from vecinos.runtime.errors import InputError
from vecinos.tables import RawTable
from vecinos.tables.wording import count, quote

_MOST_CLASSES = 1000
_ROWS_LISTED = 30


def take_census(folder: ParquetFolder, target: str) -> pl.DataFrame:
    """How many `rows` have each `label`, and the `first` of them."""
    parts = folder.each_piece(_count_classes, [target], folder.starts[:-1], target=target)
    census: pl.DataFrame = combined(_add_classes, parts, target=target).compute()
    return census


def _count_classes(table: RawTable, start: int, target: str) -> pl.DataFrame:
    rows = {"label": table.labels(target), "rows": 1, "first": start + np.arange(len(table))}
    return _add_classes(pl.DataFrame(rows).drop_nulls().cast({"rows": pl.Int64}), target=target)


def _add_classes(*parts: pl.DataFrame, target: str) -> pl.DataFrame:
    census = pl.concat(parts).group_by("label").agg(pl.sum("rows"), pl.min("first"))
    _check_few_classes(len(census), target)
    return census


def tally(folder: ParquetFolder, target: Any, answers: Any) -> pl.DataFrame:
    """How many `rows` have each `label` and `answer`."""
    parts = folder.each_piece(_count_pairs, [target], chunks_of(answers), target=target)
    pairs: pl.DataFrame = combined(_add_pairs, parts, target=target).compute()
    return pairs


def _count_pairs(table: RawTable, answers: Array, target: str) -> pl.DataFrame:
    rows = pl.DataFrame({"label": table.labels(target), "answer": answers, "rows": 1})
    return _add_pairs(rows.drop_nulls().cast({"rows": pl.Int64}), target=target)


def _add_pairs(*parts: pl.DataFrame, target: str) -> pl.DataFrame:
    pairs = pl.concat(parts).group_by("label", "answer").sum()
    _check_few_classes(pairs["label"].n_unique(), target)
    return pairs


def _check_few_classes(n_classes: int, target: str) -> None:
    if n_classes > _MOST_CLASSES:
        raise InputError(
            f"column {quote(target)} has more than {_MOST_CLASSES:,} values, the most classes that "
            "--scheduler takes (--target names another column)"
        )


def score(model: Model, pairs: pl.DataFrame, how: str) -> Result:
    """The usual scores, from a `tally`."""
    classes = [*class_sizes(np.array([*model.class_sizes, *pairs["label"].unique()]))]
    places = {label: at for at, label in enumerate(classes)}
    counts = np.zeros((len(classes), len(classes) + 1), np.int64)  # the last column is rejections
    for label, answer, rows in pairs.iter_rows():
        counts[places[label], places[answer] if answer in model.class_sizes else -1] = rows
    confusion, sizes, right = counts[:, :-1], counts.sum(axis=1), counts.diagonal()
    with np.errstate(invalid="ignore"):
        precision, recall = right / confusion.sum(axis=0), right / sizes
        answered = {
            "answered": confusion.sum() / sizes.sum(),
            "accuracy_answered": right.sum() / confusion.sum(),
        }
    total, majority = int(sizes.sum()), max(model.class_sizes, key=model.class_sizes.__getitem__)
    accuracy, baseline = right.sum() / total, sizes[places[majority]] / total
    result = Result(
        {"scored": total, "accuracy": accuracy, "baseline": baseline, "confusion": confusion}
        | {"classes": classes, "support": sizes, "precision": precision, "recall": recall},
        [
            f"Accuracy {percent(accuracy)} ({right.sum():,} of {count(total, 'row')}), {how}",
            f"Baseline {percent(baseline)}, by always answering {quote(majority)}",
        ],
    )
    if model.may_reject:
        line = "Answered {}, of which {} are right".format(*map(percent, answered.values()))
        result.extend(Result(answered, [line]))
    listed = [
        [classes[at], f"{sizes[at]:,}", percent(precision[at]), percent(recall[at])]
        for at in largest(sizes)
    ]
    title = title_for("By class", sizes)
    result.blocks.append(Grid(title, ["class", "rows", "precision", "recall"], listed))
    return result


def adjusted_rand(pairs: pl.DataFrame) -> float:
    """Hubert & Arabie's index, in whole numbers: pairs of a billion rows overflow their product."""

    def together(*alike: str) -> int:
        return sum(math.comb(rows, 2) for rows in pairs.group_by(alike).agg(pl.sum("rows"))["rows"])

    both, by_label, by_answer = together("label", "answer"), together("label"), together("answer")
    everyone, chance = math.comb(int(pairs["rows"].sum()), 2), 2 * by_label * by_answer
    if best := (by_label + by_answer) * everyone - chance:
        return (2 * both * everyone - chance) / best
    return math.nan if pairs.is_empty() else 1.0


def largest(sizes: Array) -> Ints:
    return np.sort(np.argsort(-sizes, kind="stable")[:_ROWS_LISTED])


def title_for(title: str, sizes: Array) -> str:
    return title if len(sizes) <= _ROWS_LISTED else f"{title} (the {_ROWS_LISTED} largest)"
