"""What each cluster of documents is about."""

from typing import Any

import polars as pl

from vecinos.runtime.arrays import Floats, Ints

Topic = dict[str, list[Any]]  # `words`, and `documents` that each have a `line` and a `text`

_WORDS = 8
_DOCUMENTS = 3


def topics_of(
    texts: pl.Series, lines: Ints, labels: Ints, distances: Floats, k: int
) -> list[Topic]:
    """Each cluster's distinctive words, and the distinct documents nearest to its centre."""
    rows = pl.DataFrame({"cluster": labels, "line": lines, "text": texts, "distance": distances})
    rows = rows.filter(pl.col("text").str.strip_chars() != "")
    central = rows.sort("distance", "line").unique("text", keep="first", maintain_order=True)
    documents = _firsts(central, pl.struct("line", "text"), _DOCUMENTS)
    words = _firsts(_distinctive_words(rows), pl.col("word"), _WORDS)
    return [{"words": words.get(at, []), "documents": documents.get(at, [])} for at in range(k)]


def _distinctive_words(rows: pl.DataFrame) -> pl.DataFrame:
    """By p ln(p/q), where a share p of a cluster's documents hold a word, and a share q of all."""
    words = pl.col("text").str.normalize("NFC").str.to_lowercase().str.extract_all(r"\p{L}\w+")
    held = rows.select("cluster", size=pl.len().over("cluster"), word=words.list.unique())
    held = held.filter(pl.col("word").list.len() > 0).explode("word")
    counts = held.group_by("cluster", "size", "word").len().cast({"len": pl.Int64})
    # One quotient of whole numbers is exactly 1 for a word that is no commoner here.
    ratio = (pl.col("len") * rows.height) / (pl.col("len").sum().over("word") * pl.col("size"))
    scored = counts.with_columns(score=pl.col("len") / pl.col("size") * ratio.log())
    return scored.filter(pl.col("score") > 0).sort("score", "word", descending=[True, False])


def _firsts(rows: pl.DataFrame, values: pl.Expr, n: int) -> dict[int, list[Any]]:
    return dict(rows.group_by("cluster").agg(values.head(n)).iter_rows())
