"""A classifier that learns from selected rows."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from vecinos.encoding.containers import check_columns
from vecinos.metrics.fitting import Distance, declared
from vecinos.neighbors.classifier import KNeighborsClassifier
from vecinos.neighbors.classifier_mixins import Classifier
from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.errors import InputError
from vecinos.runtime.parameters import parameters
from vecinos.selection.base import Selector
from vecinos.selection.resampling import kept_columns
from vecinos.storage import fields
from vecinos.storage.estimator import Estimator, atomic, snapshot
from vecinos.storage.fields import Record, require
from vecinos.storage.models import read_model


def _has_probabilities(model: "SelectedClassifier") -> bool:
    return model.classifier is None or hasattr(model.classifier, "predict_proba")


@parameters
class SelectedClassifier(Classifier, Estimator, kind="selected"):
    """Select rows, then fit a classifier on them. Prediction selects nothing.

    In a cross-validation or a search, selection therefore happens inside each training fold.

    Parameters
    ----------
    selector : selector or list of selectors
        A list is applied in turn, each to the rows that the one before kept.
    classifier : classifier, default=None
        None is 1-NN under the last selector's distance. That, and any `KNeighborsClassifier` with
        the same distance arguments, measures with the statistics and the feature weights that the
        selector learnt, not with those of the few kept rows. If fewer rows are kept than its
        `n_neighbors`, all of them vote, with a warning.

    Attributes
    ----------
    selectors_ : list of selectors
        Fitted. The positions that each reports refer to the rows that it was given.
    classifier_ : classifier
    sample_indices_ : ndarray
        The positions in X of the rows that the classifier learnt from, ascending.
    classes_ : ndarray
        Those of y, even if selection lost one, and the reject label if rows were marked with it.
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> from vecinos import HartCondensing, SelectedClassifier, WilsonEditing
    >>> X, y = [[0], [1], [2], [3], [4], [10], [11], [12]], list("aabaabbb")
    >>> model = SelectedClassifier([WilsonEditing(), HartCondensing()]).fit(X, y)
    >>> model.sample_indices_
    array([0, 5])
    >>> model.predict([[2], [9]]).tolist()
    ['a', 'b']
    """

    selector: Any
    classifier: Any = None

    @atomic
    def fit(self, X: Any, y: Any) -> Self:
        """Apply the selectors to (X, y), and fit the classifier on what is left."""
        selectors = [clone(selector) for selector in _checked_chain(self.selector)]
        table = check_columns(self, X, reset=True)
        kept = np.arange(table.shape[0])
        for selector in selectors:
            table, y = selector.fit_resample(table, y)
            kept = kept[selector.sample_indices_]
        classifier = self._new_classifier(selectors[-1])
        _limit_voters(classifier, len(kept))
        classifier.fit(table, np.ravel(y))
        self.selectors_, self.classifier_, self.sample_indices_ = selectors, classifier, kept
        self.classes_ = np.union1d(selectors[0].classes_, classifier.classes_)
        return self

    def _new_classifier(self, selector: Selector) -> Any:
        if self.classifier is None:
            arguments = {name: getattr(selector, name) for name in (*Distance._fields, "n_jobs")}
            classifier = KNeighborsClassifier(1, **arguments)
        else:
            classifier = clone(self.classifier)
        has_learnt = selector.metric_.learnt or isinstance(selector.feature_weights, str)
        if has_learnt and _same_distance(classifier, selector):
            classifier.set_params(**Distance(selector.metric_)._asdict())
        return classifier

    @snapshot
    def predict(self, X: Any) -> Array:
        """The classifier's label for each row of X."""
        queries = self._queries(X)
        return np.asarray(self.classifier_.predict(queries))

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    @snapshot
    def predict_proba(self, X: Any) -> Floats:
        """The classifier's probabilities, with a column for each of `classes_`."""
        queries = self._queries(X)
        known = self.classifier_.predict_proba(queries)
        probabilities = np.zeros((len(known), len(self.classes_)))
        probabilities[:, np.searchsorted(self.classes_, self.classifier_.classes_)] = known
        return probabilities

    def _queries(self, X: Any) -> Any:
        check_is_fitted(self, "classifier_")
        table = check_columns(self, X, reset=False)
        precomputed = self.selectors_[0].metric_.is_pairwise
        return kept_columns(table, self.sample_indices_) if precomputed else table

    def _write_state(self) -> Record:
        estimators = {"selectors": self.selectors_, "classifier": self.classifier_}
        return estimators | {"kept": self.sample_indices_, "classes": self.classes_}

    def _read_state(self, record: Record) -> None:
        self.selectors_ = _checked_chain(list(map(read_model, record["selectors"])))
        self.classifier_ = read_model(record["classifier"])
        self.sample_indices_ = fields.ascending(record, "kept")
        self.classes_ = fields.classes(record)

    def _check_loaded(self) -> None:
        known = set(self.classes_.tolist())
        require(known.issuperset(self.classifier_.classes_.tolist()), "a class is missing")
        require(self.n_features_in_ == self.selectors_[0].n_features_in_, "the columns differ")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        first = next(iter(as_chain(self.selector)), None)
        if isinstance(first, Selector):
            tags.input_tags = get_tags(first).input_tags
        return tags


def _limit_voters(classifier: Any, n_kept: int) -> None:
    """How many rows a selector leaves cannot be known when k is chosen."""
    k = getattr(classifier, "n_neighbors", None)
    if isinstance(classifier, KNeighborsClassifier) and isinstance(k, Integral) and int(k) > n_kept:
        warnings.warn(
            f"Selection kept {n_kept} rows, fewer than n_neighbors={k}, so all of them vote.",
            stacklevel=4,
        )
        classifier.set_params(n_neighbors=n_kept)


def as_chain(selector: Any) -> list[Any]:
    return list(selector) if isinstance(selector, list | tuple) else [selector]


def _checked_chain(selector: Any) -> list[Selector]:
    chain = as_chain(selector)
    if not chain or not all(isinstance(link, Selector) for link in chain):
        raise InputError(
            f"selector must be a selector, such as WilsonEditing(), or a list of them; "
            f"not {selector!r}."
        )
    if len({declared(link.metric).is_pairwise for link in chain}) > 1:
        raise InputError("Either all the selectors take metric='precomputed', or none does.")
    return chain


def _same_distance(classifier: Any, selector: Selector) -> bool:
    return isinstance(classifier, KNeighborsClassifier) and all(
        _same(getattr(classifier, name), getattr(selector, name)) for name in Distance._fields
    )


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_same(first[k], second[k]) for k in first)
    return np.array_equal(first, second)
