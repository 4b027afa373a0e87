"""A pickle holds an estimator's versioned state, and whatever a model file would refuse."""

import io
import pickle
from datetime import date

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression

import vecinos
from tests.release import pickles
from tests.release.freeze import ask
from tests.storage.examples import answers, numbers, plain
from vecinos import KMeans, KNeighborsClassifier, MinimumDistanceClassifier
from vecinos.runtime.arrays import is_memory_mapped


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        found = super().find_class(module, name)
        assert not module.startswith("vecinos") or found is getattr(vecinos, name, None), found
        return found


def pickled(model):
    return PublicOnly(io.BytesIO(pickle.dumps(model))).load()


@pytest.mark.parametrize("name", pickles.PICKLES)
def test_a_pickle_names_no_private_class(name):
    model = pickles.make(name)
    assert ask(pickled(model), name) == ask(model, name)


@pytest.mark.parametrize("metric", ["seuclidean", np.vdot])
def test_a_fitted_metric_as_a_parameter(metric):
    X, y = np.abs(numbers()[0]), numbers()[1]
    model = KNeighborsClassifier(metric=vecinos.IB2(metric=metric).fit(X[:20], y[:20]).metric_)
    unfitted = pickled(model)
    assert answers(pickled(model.fit(X, y)), X) == answers(unfitted.fit(X, y), X)
    assert answers(unfitted, X) == answers(model, X)


class Counting(vecinos.HartCondensing):
    def fit(self, X, y):
        self._n_given = len(X)
        self.n_kept_ = len(super().fit(X, y).sample_indices_)
        return self


def test_a_subclass_keeps_its_own_attributes():
    model = Counting()
    kept, _ = model.fit_resample(*numbers())
    model.owner_ = "me"
    again = pickled(model)
    assert (type(again), again._n_given, again.n_kept_, again.owner_) == (
        Counting,
        40,
        len(kept),
        "me",
    )
    assert plain(again.sample_indices_) == plain(model.sample_indices_)


def test_another_library_s_classifier():
    X, y = numbers()
    model = vecinos.SelectedClassifier(vecinos.IB2(), LogisticRegression(max_iter=999)).fit(X, y)
    assert answers(pickled(model), X) == answers(model, X)


def test_scikit_learn_s_settings():
    X = numbers()[0]
    with sklearn.config_context(enable_metadata_routing=True):
        model = KMeans(2).set_output(transform="pandas").set_fit_request(sample_weight="w").fit(X)
        again = pickled(model)
        assert again.get_metadata_routing().fit.requests == {"sample_weight": "w"}
    assert isinstance(again.transform(X), pd.DataFrame)


def test_fitted_attributes_that_were_edited_by_hand():
    model = KMeans(2, random_state=0).fit([[0], [1], [10], [11]])
    model.cluster_centers_ = np.array([[10.0]])
    assert pickled(model.set_params(tol="not yet valid")).predict([[0]]).tolist() == [0]
    del model.labels_
    assert pickled(model).cluster_centers_.tolist() == [[10]]


def test_column_names_that_were_deleted_by_hand():
    X, y = numbers()
    model = KNeighborsClassifier().fit(pd.DataFrame(X, columns=list("abc")), y)
    del model.feature_names_in_
    assert answers(pickled(model), X) == answers(model, X)


def test_the_user_s_container_is_kept():
    X, y = pickles.frame()
    model = vecinos.MinimumDistanceClassifier(metric="gower").fit(X.set_axis(range(7, 47)), y)
    pd.testing.assert_frame_equal(pickled(model).prototypes_, model.prototypes_)


def test_rows_stay_on_disk_under_joblib_s_memory_map(tmp_path):
    joblib.dump(KNeighborsClassifier().fit(*numbers()), tmp_path / "model")
    assert is_memory_mapped(joblib.load(tmp_path / "model", "r")._corpus.rows)


def test_a_newer_pickle_is_refused():
    state = KMeans().__getstate__()
    state["_vecinos_state"]["version"] += 1
    with pytest.raises(ValueError, match="newer vecinos"):
        KMeans().__setstate__(state)


VISITS = {"day": [date(2024, 1, day) for day in (1, 2, 3, 20)], "kg": [1, 2, 3, 9], "by": [*"aaab"]}


@pytest.mark.parametrize(
    "table", [pd.DataFrame(VISITS, index=[*"pqrs"]).convert_dtypes(), pa.table(VISITS)]
)
def test_prototypes_keep_their_container_index_and_dtypes(table):
    model = MinimumDistanceClassifier("medoid", metric="gower").fit(table, [0, 0, 0, 1])
    assert model.prototypes_.equals(pickled(model).prototypes_)


def test_arrow_rows_with_dates_are_added_to_a_pickle_or_a_file(tmp_path):
    table, y = pa.table(VISITS), [*"wxyz"]
    model = KNeighborsClassifier(1, metric="heom").fit(table[:2], y[:2])
    vecinos.save(model, tmp_path / "model")
    for again in pickled(model), vecinos.load(tmp_path / "model"):
        assert again.partial_fit(table[2:], y[2:]).predict(table).tolist() == y
