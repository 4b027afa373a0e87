"""From a table's features to an estimator's X, as learnt from the training rows."""

from typing import Any, NamedTuple, Self

import polars as pl

from vecinos.encoding.text import AnyTextEncoder, as_texts
from vecinos.encoding.vector_columns import spread_vectors
from vecinos.encoding.vectors import Vectorizer
from vecinos.runtime.notes import warn
from vecinos.tables.values.spellings import as_in_training
from vecinos.tables.wording import listing, quote
from vecinos.workflow.model.training_data import column_of

_DAY = 86_400_000  # milliseconds
_LONGEST_DURATION = 100  # days


class Encoding(NamedTuple):
    columns: list[str]
    vectorizer: Vectorizer | None  # None where the distance takes the columns as they are
    categories: dict[str, list[str]]  # as seen in training
    text: AnyTextEncoder | None = None  # for one column of documents
    is_selected: bool = False  # then `categories` may be those of the kept rows alone
    dates: tuple[str, ...] = ()  # the columns that the estimator takes as dates, and not as days

    def apply(self, features: pl.DataFrame) -> Any:
        chosen = pl.DataFrame([features.get_column(name) for name in self.columns])
        if self.text is not None:
            return self.text.encode(as_texts(chosen.to_series()))
        if self.vectorizer is None:
            return spread_vectors(chosen.with_columns(as_dates(chosen[n]) for n in self.dates))
        return self.vectorizer.transform(chosen)

    def only_categories_of(self, X: Any) -> Self:
        """Without the categories that none of these encoded rows has."""
        if self.vectorizer is None:
            held = {name: {*column_of(X, name).unique()} for name in self.categories}
            vectorizer = None
        else:
            vectorizer = self.vectorizer.only_categories_of(X)
            pairs = zip(self.columns, vectorizer.categories, strict=True)
            held = {name: {*known} for name, known in pairs if known is not None}
        categories = {
            name: [value for value in known if value in held[name]]
            for name, known in self.categories.items()
        }
        return self._replace(vectorizer=vectorizer, categories=categories)

    def match_categories(self, features: pl.DataFrame) -> pl.DataFrame:
        """New features with their categories spelt as in training, and a warning of unseen ones."""
        columns = []
        for name, known in self.categories.items():
            values = as_in_training(column_of(features, name), name, known)
            if unseen := sorted({*values.drop_nulls().unique()} - {*known}):
                which = "that no kept row has" if self.is_selected else "not seen in training"
                warn(f"column {quote(name)} has values {which}: {listing(unseen, 5)}")
            columns.append(values.alias(name))
        return features.with_columns(columns)


def as_dates(days: pl.Series) -> pl.Series:
    return (days.alias("") * _DAY).round().cast(pl.Int64).cast(pl.Datetime("ms")).alias(days.name)


def holds_dates(days: pl.Series) -> bool:
    """A column of the kind "date" may hold times of day or durations instead."""
    return bool((days.alias("").abs() > _LONGEST_DURATION).any())
