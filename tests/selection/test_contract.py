"""What holds for every selector."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.pipeline import make_pipeline
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from tests.selection.sets import case, column
from vecinos import KNeighborsClassifier, ReducedNN, WilsonEditing
from vecinos.selection.methods import METHODS

pytestmark = pytest.mark.filterwarnings("ignore:.*(keeps no row|stopped early|would keep no row)")
X, y = case("smooth", 0)[:2]
NAMES = np.array(["one", "two", "three"])[y]


@pytest.fixture(params=[*METHODS, "reduced from all"])
def selector(request):
    selector = METHODS.get(request.param, lambda: ReducedNN("all"))()
    seeded = "random_state" in selector.get_params()
    return selector.set_params(random_state=0) if seeded else selector


def kept(selector, X, y, **parameters):
    return clone(selector).set_params(**parameters).fit(X, y).sample_indices_.tolist()


def test_passes_scikit_learns_checks(selector):
    check_estimator(selector, on_skip=None)


def test_reports_ascending_positions_and_returns_those_rows(selector):
    before = X.copy(), y.copy()
    rows, labels = selector.fit_resample(X, y)
    positions = selector.sample_indices_
    assert 0 < len(positions) < len(y)
    assert (np.diff(positions) > 0).all()
    np.testing.assert_array_equal(rows, X[positions])
    assert len(labels) == len(positions)
    np.testing.assert_equal((X, y), before)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(selector)).sample_indices_, positions)


@pytest.mark.parametrize(
    ("table", "labels"),
    [
        (X.tolist(), NAMES.tolist()),
        (sparse.csc_matrix(X), NAMES),
        (pd.DataFrame(X, columns=["a", "b"], index=range(5, 135)), pd.Series(NAMES)),
        (pl.DataFrame(X, schema=["a", "b"]), pl.Series(NAMES)),
    ],
    ids=["list", "sparse", "pandas", "polars"],
)
def test_containers_come_back_and_change_nothing(selector, table, labels):
    rows, new_labels = selector.fit_resample(table, labels)
    assert (type(rows), type(new_labels)) == (type(table), type(labels))
    assert selector.sample_indices_.tolist() == kept(selector, X, NAMES)
    cells = rows.toarray() if sparse.issparse(rows) else np.asarray(rows)
    np.testing.assert_array_equal(cells, X[selector.sample_indices_])


def test_a_callable_and_a_precomputed_matrix_agree(selector):
    def chebyshev(a, b):
        return max(abs(a[0] - b[0]), abs(a[1] - b[1]))

    D = cdist(X[:60], X[:60], "chebyshev")
    square, _ = selector.set_params(metric="precomputed").fit_resample(D, y[:60])
    chosen = selector.sample_indices_
    assert chosen.tolist() == kept(selector, X[:60], y[:60], metric=chebyshev)
    np.testing.assert_array_equal(square, D[np.ix_(chosen, chosen)])


@pytest.mark.parametrize("metric", ["gower", "heom", "hvdm"])
def test_mixed_frames_with_gaps_keep_their_dtypes(selector, metric):
    frame = pd.DataFrame(
        {"size": X[:, 0], "side": pd.Categorical(np.where(X[:, 1] < 0.5, "l", "r"))}
    )
    frame.loc[::11, "size"] = frame.loc[5::22, "side"] = np.nan
    rows, _ = selector.set_params(metric=metric).fit_resample(frame, NAMES)
    assert 0 < len(rows) < len(frame)
    pd.testing.assert_frame_equal(rows, frame.iloc[selector.sample_indices_])


def test_feature_weights_are_those_of_the_classifier(selector):
    weights = KNeighborsClassifier(feature_weights="mutual_info").fit(X, y).feature_weights_
    selector.set_params(feature_weights="mutual_info").fit(X, y)
    np.testing.assert_array_equal(selector.feature_weights_, weights)
    assert selector.sample_indices_.tolist() == kept(
        selector, X * np.sqrt(weights), y, feature_weights=None
    )


def test_threads_and_progress_bars_change_nothing(selector, capsys):
    data = case("grid", 1, n=1500)
    quiet = kept(selector, data.X, data.y, n_jobs=1)
    assert capsys.readouterr() == ("", "")
    assert kept(selector, data.X, data.y, n_jobs=3, verbose=True) == quiet
    printed = capsys.readouterr()
    assert printed.err
    assert not printed.out


def test_protected_classes_are_kept_as_they_are(selector):
    _, labels = selector.set_params(protect=["two"]).fit_resample(X, NAMES)
    result = dict(zip(selector.sample_indices_, labels, strict=True))
    assert all(result[row] == "two" for row in np.flatnonzero(NAMES == "two"))
    assert len(kept(selector, X, NAMES, protect=["one", "two", "three"])) == len(y)
    with pytest.raises(ValueError, match=r"protect lists \['Two'\]"):
        kept(selector, X, NAMES, protect="Two")


def test_works_in_imbalanced_learns_pipeline(selector):
    pipeline = make_pipeline(selector, KNeighborsClassifier(1)).fit(X, y)
    expected = KNeighborsClassifier(1).fit(*clone(selector).fit_resample(X, y))
    assert pipeline[-1].n_samples_fit_ < len(y)
    np.testing.assert_array_equal(pipeline.predict(X), expected.predict(X))


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([1], [0]),
        ([1, 2], [0, 1]),
        (range(20), [0] * 20),
        (range(20), range(20)),
        ([3] * 20, [0, 1] * 10),
        (range(20), [0, 1] * 10),
    ],
    ids=["one row", "two rows", "one class", "a class each", "identical", "alternating"],
)
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_degenerate_sets_keep_something(selector, values, labels):
    if len(labels) < getattr(selector, "n_blocks", 0) and hasattr(selector, "n_neighbors"):
        with pytest.raises(ValueError, match="n_blocks=3 needs as many rows"):
            selector.fit(column(values), list(labels))
    else:
        assert 0 < len(kept(selector, column(values), list(labels))) <= len(labels)


def test_rows_that_are_all_infinitely_far_apart_keep_something(selector):
    chosen = kept(selector, np.full((16, 2), np.nan), [0, 1] * 8, metric="nan_euclidean")
    assert len(chosen) > 0


def test_a_failed_fit_leaves_the_old_result(selector):
    before = selector.fit(X, y).sample_indices_
    with pytest.raises(ValueError, match="129"):
        selector.fit(X[:, :1], y[:-1])
    assert (selector.sample_indices_ is before, selector.n_features_in_) == (True, 2)


@pytest.mark.parametrize("name", ["holdout", "multiedit", "hart", "reduced", "ib2", "ib3"])
def test_a_generator_seeds_it(name):
    selector = METHODS[name]()
    selector.set_params(**{"shuffle": True} if hasattr(selector, "shuffle") else {})
    first, same, other = (
        kept(selector, X, y, random_state=np.random.default_rng(seed)) for seed in (0, 0, 1)
    )
    assert first == same != other


@pytest.mark.parametrize("name", ["ib2", "ib3"])
def test_threads_lose_no_row_of_a_stream(name):
    selector = METHODS[name](protect=[0, 1, 2])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: selector.partial_fit(X[[row]], y[[row]]), range(60)))
    assert selector.sample_indices_.tolist() == list(range(60))


def test_the_docstring_lists_every_parameter(selector):
    listed = selector.__doc__.partition("Parameters")[2].partition("Attributes")[0]
    assert all(name in listed for name in selector.get_params())


def test_a_lost_class_is_named_and_protect_saves_it():
    values, labels = column([0, 1, 2, 3, 4]), ["a", "a", "rare", "a", "a"]
    with pytest.warns(UserWarning, match="WilsonEditing keeps no row of class 'rare'"):
        WilsonEditing().fit(values, labels)
    with warnings.catch_warnings(action="error"):
        assert len(WilsonEditing(protect=["rare"]).fit(values, labels).sample_indices_) == 5


def test_one_row_a_class_stays_where_none_would():
    with pytest.warns(UserWarning, match="would keep no row"):
        selector = WilsonEditing(1).fit(column(range(6)), list("ababab"))
    assert selector.sample_indices_.tolist() == [0, 1]
    # Row 4's class is three times as far as its nearest rows, and the others' twice.
    assert selector.suspects_.row.tolist() == [4, 2, 3, 5]
