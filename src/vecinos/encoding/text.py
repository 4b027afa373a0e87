"""The boundary for text: what counts as a list of texts, and which vectors they get."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from vecinos.encoding.arguments import python_value
from vecinos.encoding.containers import is_frame, is_missing
from vecinos.encoding.embeddings import EmbeddingEncoder
from vecinos.encoding.ngrams import NgramEncoder
from vecinos.runtime.errors import InputError
from vecinos.runtime.files import StrPath

AnyTextEncoder = NgramEncoder | EmbeddingEncoder


def as_texts(texts: Any) -> list[str]:
    """Any sequence or column of strings as a list, with "" for a missing one."""
    if isinstance(texts, str | Mapping) or is_frame(texts) or not isinstance(texts, Iterable):
        raise InputError(f"Expected a sequence or one column of texts, not {type(texts).__name__}.")
    cells = list(map(python_value, texts))
    for at, cell in enumerate(cells):
        if not isinstance(cell, str) and (isinstance(cell, Iterable) or not is_missing(cell)):
            raise InputError(f"Text {at} is not a string but of type {type(cell).__name__}.")
    return [str(cell) if isinstance(cell, str) else "" for cell in cells]


def learn_text(
    texts: Sequence[str], model: StrPath | None, n_jobs: int | None = None, verbose: bool = False
) -> tuple[AnyTextEncoder, Any]:
    """An encoder and the texts' vectors: character n-grams, or those of an embedding model."""
    if not any(map(str.strip, texts)):
        raise InputError("Every text is empty." if texts else "There are no texts.")
    if model is None:
        return NgramEncoder.learn(texts)
    encoder = EmbeddingEncoder(model, n_jobs, verbose)
    return encoder, encoder.encode(texts)
