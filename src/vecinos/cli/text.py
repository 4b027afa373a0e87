"""`classify --text`: a column of documents in place of the features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vecinos.cli import console
from vecinos.cli.commands import Classify
from vecinos.cli.examples import Examples
from vecinos.cli.model import Encoding
from vecinos.cli.options import Wording, flag, given
from vecinos.cli.space import Space
from vecinos.encoding.embeddings import EmbeddingEncoder
from vecinos.encoding.text import as_texts, learn_text
from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import InputError
from vecinos.tables.wording import quote


class _RememberingEncoder(EmbeddingEncoder):
    """A model learns nothing from the rows, so every fold can share each text's vector."""

    def __init__(self, model: str) -> None:
        super().__init__(model, verbose=console.shows_progress())
        self._vectors: dict[str, Array] = {}

    def encode(self, texts: Sequence[str]) -> Array:
        if fresh := [text for text in texts if text not in self._vectors]:
            self._vectors.update(zip(fresh, super().encode(fresh), strict=True))
        return np.array([self._vectors[text] for text in texts])


@dataclass(frozen=True)
class TextSpace(Space):
    embedding: EmbeddingEncoder | None = None

    def fit(self, examples: Examples) -> tuple[Encoding, dict[str, Any]]:
        encoder = self.embedding or learn_text(as_texts(examples.X.to_series()), None)[0]
        return Encoding(examples.schema.names, None, {}, encoder), {"metric": self.metric}


def text_space(wording: Wording) -> Space:
    console.note(f"cosine distance between {describe_vectors(wording.model)}")
    embedding = None if wording.model is None else _RememberingEncoder(wording.model)
    return TextSpace("cosine", False, embedding=embedding)


def describe_vectors(model: str | None) -> str:
    if model is None:
        return "TF-IDF vectors of character n-grams"
    return f"the embeddings of {EmbeddingEncoder(model).model!r}"


def settle_text_options(args: Classify) -> Classify:
    """Refuse what has no meaning for documents, and weight their votes unless told otherwise."""
    if args.wording.text is None:
        if args.wording.model is not None:
            raise InputError("--model embeds a column of documents, so it needs --text")
        return args
    options = given(args.distance) | given(args.columns) | given(args.output)
    refuse_for_text(options, args.wording.text)
    if args.neighbours.weights is None and args.vote.rule in (None, "vote"):
        return replace(args, neighbours=replace(args.neighbours, weights="dudani"))
    return args


def refuse_for_text(options: dict[str, Any], column: str) -> None:
    for name in "metric", "p", "feature_weights", "features", "keep", "plot":
        if name in options:
            raise InputError(f"{quote(column)} is compared as text, so {flag(name)} does not apply")
