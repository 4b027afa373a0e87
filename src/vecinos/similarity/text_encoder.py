"""Texts as vectors, for scikit-learn's pipelines."""

from collections.abc import Iterable
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from vecinos.encoding.ngrams import NgramEncoder
from vecinos.encoding.text import as_texts, learn_text
from vecinos.runtime.arrays import Array
from vecinos.runtime.files import StrPath
from vecinos.runtime.parameters import parameters
from vecinos.runtime.threads import thread_count
from vecinos.storage import fields
from vecinos.storage.encoders import read_encoder, write_encoder
from vecinos.storage.estimator import Estimator, atomic, snapshot
from vecinos.storage.fields import Record


@parameters
class TextEncoder(TransformerMixin, Estimator, kind="text_encoder"):
    """The vectors of `TextIndex`, at unit length, so that the product of two is their score.

    Texts come as a sequence or one column. An empty or missing one is the zero vector. N-grams
    give a sparse float64 array, and an embedding model a dense float32 one.

    Parameters
    ----------
    model, n_jobs, verbose
        As in `TextIndex`.

    Attributes
    ----------
    n_features_out_ : int

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from vecinos import KNeighborsClassifier, TextEncoder
    >>> topics = make_pipeline(TextEncoder(), KNeighborsClassifier(1, metric="cosine"))
    >>> topics = topics.fit(["I lost my card", "Send money abroad"], ["card", "payment"])
    >>> topics.predict(["stolen cards"]).tolist()
    ['card']
    """

    model: StrPath | None = None
    _: KW_ONLY
    n_jobs: int | None = None
    verbose: bool = False

    @atomic
    def fit(self, texts: Iterable[str], y: Any = None) -> Self:
        """Learn the texts' n-grams and their weights, or open the model."""
        listed = as_texts(texts)
        # A model learns nothing, and one text shows its width.
        self._learn(listed if self.model is None else [*filter(str.strip, listed)][:1] or listed)
        return self

    @atomic
    def fit_transform(self, texts: Iterable[str], y: Any = None) -> Any:
        """`fit` and `transform`, in one pass over the texts."""
        return _at_unit_length(self._learn(as_texts(texts)))

    @snapshot
    def transform(self, texts: Iterable[str]) -> Any:
        """A row for each document."""
        check_is_fitted(self)
        return _at_unit_length(self._encoder.encode(as_texts(texts)))

    @snapshot
    def transform_queries(self, texts: Iterable[str]) -> Any:
        """A row for each query. It differs from `transform` only for a model that has prompts."""
        check_is_fitted(self)
        return _at_unit_length(self._encoder.encode_queries(as_texts(texts)))

    @snapshot
    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The n-grams, or for a model textencoder0, textencoder1 and so on."""
        check_is_fitted(self)
        if isinstance(self._encoder, NgramEncoder):
            return np.array(self._encoder.ngrams, object)
        return np.array([f"textencoder{at}" for at in range(self.n_features_out_)], object)

    def _learn(self, texts: list[str]) -> Any:
        """Fit in place, and return the texts' vectors at their own lengths."""
        thread_count(self.n_jobs)
        self._encoder, vectors = learn_text(texts, self.model, self.n_jobs, self.verbose)
        self.n_features_out_: int = vectors.shape[1]
        return vectors

    def _write_state(self) -> Record:
        return {"width": self.n_features_out_} | write_encoder(self._encoder)

    def _read_state(self, record: Record) -> None:
        self.n_features_out_ = width = fields.count(record, "width", least=1)
        self._encoder = read_encoder(record, width, self.n_jobs, self.verbose)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def _at_unit_length(vectors: Any) -> Any:
    return normalize(vectors, copy=False) if vectors.shape[0] else vectors
