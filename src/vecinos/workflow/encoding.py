"""From a table's features to an estimator's X, as learnt from the training rows."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

import polars as pl

from vecinos.encoding.text import Vectoriser, as_texts
from vecinos.encoding.vector_columns import spread_vectors
from vecinos.encoding.vectors import Vectorizer
from vecinos.runtime.notes import warn
from vecinos.tables.wording import listing, quote
from vecinos.workflow.examples import column_of

_SPANISH_BOOLEANS = {"verdadero": "true", "falso": "false"}


class Encoding(NamedTuple):
    columns: list[str]
    vectorizer: Vectorizer | None  # None where the distance takes the columns as they are
    categories: dict[str, list[str]]  # as seen in training
    text: Vectoriser | None = None  # for one column of documents

    def apply(self, features: pl.DataFrame) -> Any:
        chosen = pl.DataFrame([features.get_column(name) for name in self.columns])
        if self.text is not None:
            return self.text.encode(as_texts(chosen.to_series()))
        if self.vectorizer is None:
            return spread_vectors(chosen)
        return self.vectorizer.transform(chosen)

    def match_categories(self, features: pl.DataFrame) -> pl.DataFrame:
        """New features with their categories spelt as in training, and a warning of unseen ones."""
        columns = []
        for name, known in self.categories.items():
            values = as_in_training(column_of(features, name), name, known)
            if unseen := sorted({*values.drop_nulls().unique()} - {*known}):
                warn(f"column {quote(name)} has values not seen in training: {listing(unseen, 5)}")
            columns.append(values.alias(name))
        return features.with_columns(columns)


def as_in_training(values: pl.Series, name: str, known: Collection[str]) -> pl.Series:
    """Undo another program's spelling, 08001 as 8001 or sí as SÍ, unless a table has both."""
    trained = {_loosely(value): value for value in known}
    if len(trained) < len(known):
        return values
    present = set(values.drop_nulls().unique())
    respelt = {
        value: twin
        for value in sorted(present.difference(known))
        if (twin := trained.get(_loosely(value))) and twin not in present
    }
    if not respelt:
        return values
    warn(
        f"column {quote(name)} has {listing([*respelt], 5)}, taken for training's "
        f"{listing([*respelt.values()], 5)}"
    )
    return values.replace(respelt)


def _loosely(value: str) -> str:
    key = re.sub(r"^0+(?=[0-9]+$)", "", value.casefold())
    return _SPANISH_BOOLEANS.get(key, key)
