"""Pickles in unusual states, and of results. Each maker comes with a question to ask of it.

python -m tests.release.oddities NAME
"""

import pickle
import sys
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from scipy import sparse

import vecinos
from tests.storage.examples import answers, interview, make, mixed, numbers, plain, thin
from tests.storage.fixtures import documents
from vecinos.encoding.embeddings import EmbeddingEncoder, Prompts

FOLDER = Path(__file__).with_name("frozen_oddities")


class Subclass(vecinos.KNeighborsRegressor):
    def fit(self, X, y):
        self._note = "mine"
        return super().fit(X, y)


def overlap(a, b, scale):
    return scale["by"] * abs(a - b).sum()


def _emptied():
    model = vecinos.NearestNeighbors(metric="gower").fit(numbers()[0])
    model.remove(np.arange(40))
    return model


def _graph():
    X = numbers()[0]
    distances = sparse.csr_array(abs(X[:, None] - X).sum(axis=2))
    model = vecinos.NearestNeighbors(metric="precomputed").fit(distances)
    model.remove([4])
    return model


def _after_a_failed_fit():
    model = vecinos.WilsonEditing(0, metric="gower")
    with suppress(ValueError):
        model.fit(*mixed())
    return model.set_params(n_neighbors=3)


def _without_labels():
    model = vecinos.KMeans(3, random_state=0).fit(numbers()[0])
    del model.labels_
    return model


def _embedded():
    def encode(encoder, texts):
        encoder._prompts = Prompts()  # which it would otherwise download
        return np.tri(len(texts), dtype="f4")

    with mock.patch.object(EmbeddingEncoder, "encode", encode):
        return vecinos.TextIndex("some/model").fit(["a", "b", "c"])


def _table(count=40):
    X, y = mixed(count)
    return X.with_columns(kind=y)


def _bits(count=40, start=0):
    X, y = numbers(count, start)
    return (8 * X).astype(int).clip(0).astype(np.uint8), y


def _fields(*names):
    return lambda result: [getattr(result, name) for name in names]


X, y = numbers()
ODDITIES = {
    "subclass": (lambda: Subclass().fit(X, X[:, :1]), lambda m: [m._note, answers(m, X[:3])]),
    "sparse callable": (
        lambda: vecinos.IB2(metric=overlap, metric_params={"scale": {"by": 2}}).fit(*thin()),
        lambda model: interview(model, thin),
    ),
    "fitted metric": (
        lambda: vecinos.KNeighborsClassifier(metric=make("hart").metric_),
        lambda model: interview(model.fit(*mixed()), mixed),
    ),
    "marking editor": (
        lambda: vecinos.SelectedClassifier(vecinos.RejectEditing(rejected="mark")).fit(X, y),
        lambda model: answers(model, X),
    ),
    "emptied": (_emptied, lambda model: [model.ids_, model.add(X[:6]), model.kneighbors(X[:1])]),
    "graph": (_graph, lambda model: model.kneighbors()),
    "failed fit": (_after_a_failed_fit, lambda model: model.fit(*mixed()).sample_indices_),
    "no labels": (_without_labels, lambda model: model.predict(X)),
    "embeddings": (_embedded, lambda index: [index.model, index.similar_texts(0)]),
    "frames out": (
        lambda: vecinos.KMeans(2, random_state=0).set_output(transform="pandas").fit(X),
        lambda model: list(model.transform(X).columns),
    ),
    "explanation": (
        lambda: vecinos.KNeighborsClassifier().fit(X, y).explain(X[:2]),
        lambda result: _fields("indices", "scores", "prediction", "reason")(result[1]),
    ),
    "choice of k": (
        lambda: vecinos.choose_n_neighbors(vecinos.KNeighborsClassifier(), X, y),
        _fields("best", "candidates", "errors", "train_errors"),
    ),
    "choice of clusters": (
        lambda: vecinos.choose_n_clusters(X, [2, 3]),
        _fields("best", "candidates", "inertia", "silhouette", "calinski_harabasz"),
    ),
    "comparison": (
        lambda: vecinos.compare_selectors(X, y, [vecinos.IB2()], cv=2)[-1],
        _fields("name", "accuracy", "kappa", "worst_recall", "kept"),
    ),
    "suggestion": (
        lambda: make("recommender").explain("user 3")[0],
        _fields("item", "score", "because", "contributions"),
    ),
    "packed bits": (
        lambda: vecinos.NearestNeighbors(metric="jaccard", metric_params={"packed": True}).fit(
            *_bits()
        ),
        lambda model: interview(model, _bits),
    ),
    "inner product": (
        lambda: vecinos.NearestNeighbors(metric="inner_product").fit(X),
        lambda model: interview(model, numbers),
    ),
    "batches of k-means": (
        lambda: vecinos.KMeans(3, random_state=0).partial_fit(X).partial_fit(X[::2] + 1),
        lambda model: interview(model, numbers),
    ),
    "table model": (
        lambda: vecinos.TableModel(select="wilson").fit(_table()),
        lambda model: [model.features_, model.explain(_table(6))],
    ),
    "table index": (
        lambda: vecinos.TableIndex(id="id").fit(documents()).remove("d1"),
        lambda index: index.upsert(documents()[1]).like("d0", where={"kind": "a"}),
    ),
    "table recommender": (
        lambda: vecinos.TableRecommender().fit(
            pl.DataFrame({"user": np.arange(40) % 11, "item": np.arange(40) * 7 % 13})
        ),
        lambda model: model.recommend(3),
    ),
}

if __name__ == "__main__":
    from tests.release.oddities import ODDITIES as IMPORTABLE

    pickles = {name: pickle.dumps(build()) for name, (build, _) in IMPORTABLE.items()}
    frozen = {
        name: (pickled, plain(IMPORTABLE[name][1](pickle.loads(pickled))))
        for name, pickled in pickles.items()
    }
    FOLDER.mkdir(exist_ok=True)
    with (FOLDER / f"{sys.argv[1]}.pickle").open("xb") as stream:
        pickle.dump(frozen, stream)
