"""A loaded model answers, and goes on learning, exactly as the one that was saved."""

import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import vecinos
from tests.storage.examples import EXAMPLES, answers, interview, make, mixed, numbers, plain, thin
from vecinos import KNeighborsClassifier, NearestNeighbors
from vecinos.encoding.embeddings import EmbeddingEncoder, Prompts
from vecinos.storage.archive import open_archive, write_archive
from vecinos.storage.estimator import KINDS
from vecinos.storage.values import Encoder, decode


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.vecinos"


@pytest.fixture
def copy_of(path):
    def save_and_load(model):
        vecinos.save(model, path)
        return vecinos.load(path)

    return save_and_load


def test_every_public_estimator_has_a_kind_and_an_example():
    public = [getattr(vecinos, name) for name in vecinos.__all__]
    estimators = {
        item for item in public if isinstance(item, type) and issubclass(item, BaseEstimator)
    }
    # Those that take whole tables are saved and asked in tests/workflow.
    on_tables = {item for item in KINDS.values() if item.__module__.startswith("vecinos.workflow")}
    assert estimators == {KINDS[kind] for kind in EXAMPLES} | on_tables


@pytest.mark.parametrize("kind", EXAMPLES)
def test_each_kind(kind, copy_of):
    model = make(kind)
    copy = copy_of(model)
    assert type(copy) is type(model)
    # Fitted state that a class gains later must find its way into the record.
    assert vars(copy).keys() >= vars(model).keys()
    data = EXAMPLES[kind][1]
    assert interview(copy, data) == interview(model, data)
    assert interview(copy_of(model), data) == interview(model, data)


def pandas_table(count=40, start=0):
    X, y = numbers(count, start)
    at = np.arange(start, start + count)
    gap = at % 7 == 3
    days = pd.Series(pd.to_datetime(X[:, 2], unit="D"))
    table = pd.DataFrame(
        {
            "single": pd.Series(X[:, 0] / 3, dtype="float32").mask(gap),
            "whole": pd.Series(at % 5, dtype="Int64").mask(gap),
            "coded": pd.Categorical(at % 3 + start // 50),
            "fraction": pd.Series(at % 4 / 2).mask(gap).astype("category"),
            "text": pd.Series(y).mask(gap),
            "digits": pd.Series(at % 2).astype(str),
            "flag": at % 2 == 0,
            "maybe": pd.Series(at % 3 == 0, dtype="boolean").mask(gap),
            "anything": pd.Series([[1, "1.5", None, 2.5][cell % 4] for cell in at], dtype=object),
            "day": days.astype("datetime64[s]").mask(gap),
            "moment": days.dt.tz_localize("Europe/Madrid"),
            "wait": days - days.min(),
            "empty": np.nan,
        }
    )
    return table, pd.Series(y, dtype="category")


def polars_table(count=40, start=0):
    table, y = mixed(count, start)
    whole = pl.col("size").cast(pl.Int16)
    return table.with_columns(
        coded=pl.col("colour").cast(pl.Categorical),
        whole=whole,
        flag=whole > 1,
        price=pl.col("length").cast(pl.Decimal(9, 3)),
        day=whole.cast(pl.Date),
        moment=whole.cast(pl.Date).cast(pl.Datetime("us", "Asia/Tokyo")),
        empty=pl.lit(None, pl.String),
    ), pl.Series(y)


def converted(data, convert):
    def table(count=40, start=0):
        X, y = data(count, start)
        return convert(X), y

    return table


TABLES = {
    "pandas": (pandas_table, "gower"),
    "polars": (polars_table, "heom"),
    "arrow": (converted(mixed, lambda X: pa.table(X.to_dict(as_series=False))), "gower"),
    "objects": (converted(mixed, lambda X: np.array(X.rows(), object)), "hvdm"),
    "strings": (converted(numbers, lambda X: X.astype(int).astype(str)), "hamming"),
    "unnamed": (converted(numbers, pd.DataFrame), "mahalanobis"),
    "float32": (converted(numbers, lambda X: np.asfortranarray(X / 3, np.float32)), "euclidean"),
    "big-endian": (converted(numbers, lambda X: X.astype(">i4")), "canberra"),
    "sparse matrix": (converted(thin, sparse.csc_matrix), "cosine"),
}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(
    "estimator",
    [KNeighborsClassifier, NearestNeighbors, vecinos.MinimumDistanceClassifier, vecinos.IB2],
)
def test_each_container(estimator, name, copy_of):
    data, metric = TABLES[name]
    model = estimator(metric=metric).fit(*data())
    assert interview(copy_of(model), data) == interview(model, data)


def test_a_pandas_model_answers_without_pandas(path, tmp_path):
    X, y = pandas_table()
    model = KNeighborsClassifier(metric="gower").fit(X, y)
    vecinos.save(model, path)
    program = f"""
import sys
sys.modules["pandas"] = None
import vecinos
print(vecinos.load({str(path)!r}).kneighbors()[0].tolist())
"""
    run = subprocess.run(
        [sys.executable, "-c", program], check=True, stdout=subprocess.PIPE, text=True
    )
    assert run.stdout.strip() == str(model.kneighbors()[0].tolist())


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-3, 7], np.int8),
        np.array([2**63 + 1, 5], np.uint64),
        np.array([1.0, 2.0], np.float32),
        np.array([True, False]),
        np.array(["$array", "\udc80ñ"], object),
        np.array(["2020-01-01", "2021-01-01"], "M8[D]"),
        np.array([["a", "x"], ["b", "x"]]),
    ],
)
def test_labels_keep_their_dtype(labels, copy_of):
    predicted = copy_of(KNeighborsClassifier(1).fit([[0], [1]], labels)).predict([[0], [1]])
    assert predicted.dtype == labels.dtype
    assert predicted.tolist() == labels.tolist()


def test_classes_declared_ahead_of_their_rows_are_kept(copy_of):
    model = KNeighborsClassifier(1).partial_fit([[0], [1]], [5, 9], classes=[1, 5, 7, 9])
    assert copy_of(model).predict_proba([[1]]).tolist() == [[0, 0, 0, 1]]


@pytest.mark.parametrize("shape", [(40,), (40, 1), (40, 2)])
def test_regression_targets_keep_their_shape(shape, copy_of):
    X = numbers()[0]
    model = vecinos.KNeighborsRegressor().fit(X, np.resize(X, shape), np.arange(40) % 3)
    assert answers(copy_of(model), X) == answers(model, X)


@pytest.mark.parametrize(
    "model",
    [
        KNeighborsClassifier(metric="precomputed"),
        vecinos.MinimumDistanceClassifier("medoid", metric="precomputed"),
        vecinos.SelectedClassifier(vecinos.IB2(metric="precomputed")),
    ],
)
def test_precomputed_distances(model, copy_of):
    X, y = numbers()
    distances = abs(X[:, None] - X).sum(axis=2)
    assert answers(copy_of(model.fit(distances, y)), distances) == answers(model, distances)


def test_removed_rows_are_not_in_the_file_and_their_ids_are_not_reused(copy_of, path):
    model = NearestNeighbors(n_neighbors=1).fit([[10.0], [20.0], [31.4159]])
    model.remove([2])
    copy = copy_of(model)
    assert np.float64(31.4159).tobytes() not in path.read_bytes()
    assert copy.add([[40.0]]).tolist() == [3]
    copy.remove([0, 1, 3])
    empty = copy_of(copy)
    assert (empty.ids_.tolist(), empty.add([[1.0]]).tolist()) == ([], [4])


def test_parameters_set_after_the_fit_stay_apart_from_it(copy_of):
    X, y = numbers()
    model = KNeighborsClassifier().fit(X, y)
    copy = copy_of(model.set_params(metric="manhattan", n_neighbors=3, class_weight="balanced"))
    assert copy.get_params() == model.get_params()
    assert answers(copy, X) == answers(model, X)


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_random_state_goes_on_where_it_was(generator, copy_of):
    model = vecinos.HoldoutEditing(random_state=generator(3)).fit(*numbers())
    assert copy_of(model).random_state.random() == model.random_state.random()


def test_parameters_in_other_containers(copy_of):
    X, y = pandas_table()
    model = vecinos.WilsonEditing(
        metric="gower",
        categorical_features=X.columns[1:2],
        feature_weights=pd.Series(1.0, X.columns),
        protect={"bee", "ant"},
    )
    copy = copy_of(model.fit(X, y))
    assert (copy.categorical_features.tolist(), copy.protect) == (["whole"], ["ant", "bee"])
    assert copy.fit(X, y).sample_indices_.tolist() == model.sample_indices_.tolist()


def test_an_embedding_model_is_named_but_not_opened(copy_of, monkeypatch):
    def encode(encoder, texts):
        encoder._prompts = Prompts()  # as the first use of a model settles them
        return np.tri(len(texts), dtype="f4")

    with monkeypatch.context() as patch:
        patch.setattr(EmbeddingEncoder, "encode", encode)
        index = vecinos.TextIndex("some/model").fit(["a", "b", "c"])
    monkeypatch.delattr(EmbeddingEncoder, "_embed")
    copy = copy_of(index)
    assert copy.model == "some/model"
    assert plain(copy.similar_texts(0)) == plain(index.similar_texts(0))


def test_a_description_comes_back_as_it_was(path):
    description = {
        "$array": [1, 2**70, -0.5, float("inf"), "ñ\udc80", None, True, (1, "a"), b"\0"],
        "keys": {1: "one", (2, 3): "pair"},
        "times": [
            date(2020, 1, 2),
            datetime(2020, 1, 2, 3, tzinfo=UTC),
            time(4),
            timedelta(1, 2, 3),
        ],
        "numbers": [Decimal("1.10"), np.float32(0.1), np.int8(3)],
        "arrays": [np.eye(2), np.zeros((0, 3), bool), np.array([[1, 1.0], [True, "1"]], object)],
    }
    encoder = Encoder()
    write_archive(path, encoder.encode({"model": description}, ""), encoder.arrays)
    with open_archive(path) as archive:
        assert repr(decode(archive.content["model"], archive.array)) == repr(description)


def test_one_model_gives_one_file(copy_of, path):
    copy = copy_of(make("classifier"))
    first = path.read_bytes()
    vecinos.save(copy, path)
    assert path.read_bytes() == first


class Subclass(KNeighborsClassifier):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (KNeighborsClassifier(weights=np.ones_like), "parameter 'weights' is a callable"),
        (NearestNeighbors(metric=lambda a, b: abs(a - b).sum()), "'metric' is a callable"),
        (vecinos.KMeans(2, init=lambda X, k, random_state: X[:k]), "'init' is a callable"),
        (
            vecinos.SelectedClassifier(vecinos.IB2(), LogisticRegression(max_iter=999)),
            "parameter 'classifier' is a sklearn.*LogisticRegression",
        ),
        (KNeighborsClassifier(reject_label=object()), "reject_label holds a object"),
        (Subclass(), "only vecinos' own estimators"),
    ],
)
def test_what_cannot_be_saved_is_named_and_the_old_file_is_kept(model, message, path):
    path.write_text("old")
    with pytest.raises(ValueError, match=message):
        vecinos.save(model.fit(*numbers()), path)
    assert [(file, file.read_text()) for file in path.parent.iterdir()] == [(path, "old")]


@pytest.mark.parametrize("model", [KNeighborsClassifier(), vecinos.TextIndex(), vecinos.IB3()])
def test_an_unfitted_model_is_refused(model, path):
    with pytest.raises(NotFittedError):
        vecinos.save(model, path)


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (KNeighborsClassifier(), {"min_votes": 9}),
        (vecinos.RejectEditing(rejected="mark"), {"rejected": "drop"}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*keeps no row")
def test_a_file_that_would_not_load_is_not_written(model, change, path):
    model.fit(np.c_[range(12)], [0, 1] * 6).set_params(**change)
    with pytest.raises(ValueError, match="parameters that do not suit its fit"):
        vecinos.save(model, path)
    assert not path.exists()
