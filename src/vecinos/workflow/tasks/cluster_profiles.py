"""What sets each cluster apart from the whole table, in words."""

from typing import NamedTuple

import numpy as np
import polars as pl

from vecinos.runtime.arrays import Ints
from vecinos.tables.values.types import ColumnType
from vecinos.workflow.evaluation.summary import amount
from vecinos.workflow.model.training_data import TrainingData, column_of

_MOST_DIFFERENCES = 3
_LEAST_EFFECT = 0.25


class Difference(NamedTuple):
    effect: float  # the cluster's difference from the table, in the table's standard deviations
    cluster: int
    words: str


def describe_clusters(data: TrainingData, names: list[str], labels: Ints, k: int) -> list[str]:
    """A sentence for each cluster, on the columns in which it differs most from all the rows."""
    differences: list[Difference] = []
    for name in names:
        column_type = data.schema.types[name]
        cells = pl.DataFrame({"cluster": labels, "value": column_of(data.X, name)}).drop_nulls()
        if cells["value"].n_unique() > 1:
            is_category = column_type.kind == "category"
            differences += _shares(cells, name) if is_category else _means(cells, name, column_type)
    phrases: list[list[str]] = [[] for _ in range(k)]
    for difference in sorted(differences, key=lambda difference: -round(difference.effect, 9)):
        if difference.effect >= _LEAST_EFFECT:
            phrases[difference.cluster].append(difference.words)
    return [
        f"{'; '.join(its[:_MOST_DIFFERENCES]) or 'no one column sets it apart'}." for its in phrases
    ]


def in_words(value: float, column_type: ColumnType) -> str:
    """A number or a date of a column, in that column's terms."""
    if column_type.kind != "date":
        return amount(value, column_type.unit)
    moment = str(np.datetime64(round(value * 24 * 60), "m"))
    # Times of day are counted from midnight, as if on the first day of the epoch.
    return moment[11:] if 0 <= value < 1 else moment[:10]


def _means(cells: pl.DataFrame, name: str, column_type: ColumnType) -> list[Difference]:
    values = cells["value"].to_numpy()
    overall, deviation = values.mean(), values.std() or np.inf
    sides = ("earlier", "later") if column_type.kind == "date" else ("lower", "higher")
    usual, differences = in_words(overall, column_type), []
    for cluster, mean in cells.group_by("cluster").mean().iter_rows():
        side = sides[int(mean > overall)]
        words = f"{name} is {side} ({in_words(mean, column_type)} against {usual})"
        differences.append(Difference(abs(mean - overall) / deviation, cluster, words))
    return differences


def _shares(cells: pl.DataFrame, name: str) -> list[Difference]:
    """Each cluster's category with the largest gain in share."""
    rows, share, overall = pl.col("len"), pl.col("share"), pl.col("overall")
    counts = cells.group_by("cluster", "value").len()
    shares = counts.with_columns(
        share=rows / rows.sum().over("cluster"), overall=rows.sum().over("value") / cells.height
    )
    ranked = shares.sort(overall - share, "value").unique("cluster", keep="first")
    differences = []
    for cluster, value, _, its, usual in ranked.iter_rows():
        words = f"{name} is more often {value} ({its:.0%} against {usual:.0%})"
        # A half is the largest deviation that a share can have.
        differences.append(Difference((its - usual) / 0.5, cluster, words))
    return differences
