"""A small fitted model of every kind, and all that a user can ask of one."""

import warnings

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.preprocessing import normalize

import vecinos
from vecinos.selection.methods import METHODS

TEXTS = ["el pingüino nada", "the penguin swims", "a seal sleeps", "", "penguins sleep"]


def numbers(count=40, start=0):
    """Rows and labels by arithmetic, since a generator's stream may change between releases."""
    at = np.arange(start, start + count)
    classes = at % 3
    X = np.column_stack([at * 37 % 23 / 8 + 2 * classes, at * 11 % 17 / 4 - classes, at * 5 % 7])
    return X, np.array(["ant", "bee", "cat"])[np.where(at % 13 == 12, (classes + 1) % 3, classes)]


def mixed(count=40, start=0):
    X, y = numbers(count, start)
    colours = [["red", "blue", None, "green", f"new{start}"][int(cell) % 5] for cell in X[:, 2]]
    sizes = [None if at % 9 == 4 else cell for at, cell in enumerate(X[:, 1].tolist())]
    return pl.DataFrame({"length": X[:, 0], "size": sizes, "colour": colours}), y


def thin(count=40, start=0):
    X, y = numbers(count, start)
    return sparse.csr_array(np.where(X > 1, X, 0)), y


def _search():
    model = vecinos.NearestNeighbors(n_neighbors=3).fit(thin()[0])
    model.remove([0, 7, 39])
    return model


def _fitted(model, data):
    return lambda: model.fit(*data())


def _recommender():
    at = np.arange(60)
    users = [f"user {user}" for user in at % 11]
    return vecinos.ItemRecommender(4).fit(users, at * 7 % 13, at % 5 + 1)


def _unfitted_classifier():
    return vecinos.KNeighborsClassifier(
        "loo",
        metric="hvdm",
        weights="rank",
        tie_break="random",
        random_state=np.random.RandomState(1),
        class_weight={"bee": 2},
        feature_weights="mutual_info",
        min_share=0.6,
    )


def _classifier():
    return _unfitted_classifier().fit(*mixed(), sample_weight=np.arange(40) % 4)


def _regressor(model=None):
    X = numbers()[0]
    return (model or vecinos.KNeighborsRegressor("sqrt", weights="distance")).fit(
        X, X[:, 0] * X[:, 1]
    )


# For each kind in a file: how to make one, and the data that it takes.
EXAMPLES = {
    name: (_fitted(method(metric="hvdm"), mixed), mixed) for name, method in METHODS.items()
} | {
    "neighbors": (_search, thin),
    "classifier": (_classifier, mixed),
    "regressor": (_regressor, numbers),
    "learned_classifier": (
        _fitted(vecinos.LearnedNeighborsClassifier(9, min_share=0.6), mixed),
        mixed,
    ),
    "learned_regressor": (lambda: _regressor(vecinos.LearnedNeighborsRegressor(9)), numbers),
    "minimum_distance": (
        _fitted(vecinos.MinimumDistanceClassifier("mean", metric="mahalanobis"), numbers),
        numbers,
    ),
    "neighbors_transformer": (_fitted(vecinos.KNeighborsTransformer(metric="hvdm"), mixed), mixed),
    "radius_transformer": (_fitted(vecinos.RadiusNeighborsTransformer(radius=2), thin), thin),
    "radius_classifier": (
        _fitted(vecinos.RadiusNeighborsClassifier(0.2, metric="gower", outlier_label="ant"), mixed),
        mixed,
    ),
    "radius_regressor": (lambda: _regressor(vecinos.RadiusNeighborsRegressor(3)), numbers),
    "outlier_factor": (
        _fitted(
            vecinos.LocalOutlierFactor(4, contamination=0.3, novelty=True, metric="heom"), mixed
        ),
        mixed,
    ),
    "imputer": (_fitted(vecinos.KNNImputer(add_indicator=True), mixed), mixed),
    "kmeans": (_fitted(vecinos.KMeans(3, random_state=0), numbers), numbers),
    "ib2": (_fitted(vecinos.IB2(metric="seuclidean"), thin), thin),
    "ib3": (_fitted(vecinos.IB3(metric="hvdm", random_state=0), mixed), mixed),
    "selected": (
        _fitted(
            vecinos.SelectedClassifier(
                [vecinos.WilsonEditing(metric="gower"), vecinos.HartCondensing(metric="gower")]
            ),
            mixed,
        ),
        mixed,
    ),
    "text_encoder": (lambda: vecinos.TextEncoder().fit(TEXTS), numbers),
    "text_index": (lambda: vecinos.TextIndex().fit(TEXTS), numbers),
    "recommender": (_recommender, numbers),
}


def make(kind):
    with warnings.catch_warnings(action="ignore"):  # some editors lose a class of so few rows
        return EXAMPLES[kind][0]()


def plain(value):
    """Nested lists, to compare exactly or to keep as JSON."""
    if sparse.issparse(value):
        return plain(value.toarray())
    if isinstance(value, pl.DataFrame):
        return plain(value.rows())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if value != value else value


ATTRIBUTES = [
    *("classes_", "conflicts_", "cluster_centers_", "feature_names_in_", "feature_weights_"),
    *("ids_", "inertia_", "items_", "labels_", "min_rating_", "n_features_in_", "n_iter_"),
    *("n_neighbors_", "n_samples_fit_", "n_texts_", "optimal_", "sample_indices_", "suspects_"),
    *("negative_outlier_factor_", "offset_"),
]
QUESTIONS = ["predict", "predict_proba", "kneighbors", "transform", "score_samples"]


def answers(model, X):
    if isinstance(model, vecinos.TextEncoder):
        return plain({"transform": model.transform(["sleeping penguin"]).toarray()})
    found = {name: getattr(model, name) for name in ATTRIBUTES if hasattr(model, name)}
    found |= {name: getattr(model, name)(X) for name in QUESTIONS if hasattr(model, name)}
    if isinstance(model, vecinos.TextIndex):
        found["search"] = model.search(["sleeping penguin", "pinguino"], 2)
    elif isinstance(model, vecinos.ItemRecommender):
        found |= {"explain": model.explain("user 3"), "similar": model.similar_items(2)}
    # Release 0.1's minimum-distance classifier could not explain, so no such answer is frozen.
    elif hasattr(model, "explain") and not isinstance(model, vecinos.MinimumDistanceClassifier):
        explanation = model.explain(X)
        found["explain"] = [explanation.indices, explanation.weights, explanation.reason]
    return plain(found)


def grow(model, X, y):
    """Give the model more rows, if it takes any."""
    with warnings.catch_warnings(action="ignore"):
        if hasattr(model, "add"):
            model.add(X, y)
        elif isinstance(model, vecinos.KNeighborsRegressor):
            model.partial_fit(X, np.arange(len(y)) / 4)
        elif hasattr(model, "partial_fit") and not isinstance(model, vecinos.ItemRecommender):
            model.partial_fit(X, y)
    return model


def interview(model, data):
    """The answers now, and after more rows. It changes the model."""
    queries = data(6, 100)[0]
    return [answers(model, queries), answers(grow(model, *data(20, 50)), queries)]


def _grown_by_hand(name, old):
    """Release 0.1's k-means took no more rows. This is the step in which each label counts once."""
    model = vecinos.KMeans(metric="cosine" if "cosine" in name else "euclidean")
    scale, data = (normalize, thin) if model.metric == "cosine" else (np.asarray, numbers)
    X, centres = data(20, 50)[0], np.array(old["cluster_centers_"])
    model.cluster_centers_, model.n_features_in_ = centres, centres.shape[1]
    counts, given = np.bincount(old["labels_"])[:, None], np.eye(len(centres))[model.predict(X)].T
    sums = counts * centres + given @ scale(X)
    model.cluster_centers_ = scale(sums / (counts + given.sum(axis=1, keepdims=True)))
    model.labels_, model.inertia_ = model.predict(X), -model.score(X)
    model.n_iter_ = old["n_iter_"] + 1
    return answers(model, data(6, 100)[0])


def corrected(name, released):
    """A release's `interview`, less what that release got wrong."""
    if name.startswith("kmeans"):
        return [released[0], _grown_by_hand(name, released[0])]
    if name != "classifier":
        return released
    # Growing learns k and the feature weights again. Release 0.1 let a row's own label into its
    # leave-one-out distances and favoured columns of many values, so a fresh fit is the truth.
    (X, y), (more, labels) = mixed(), mixed(20, 50)
    weights = np.append(np.arange(40) % 4, np.ones(20))
    fresh = _unfitted_classifier().fit(pl.concat([X, more]), np.append(y, labels), weights)
    return [released[0], answers(fresh, mixed(6, 100)[0])]
