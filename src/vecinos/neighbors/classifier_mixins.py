"""What the classifiers share: their classes and their score."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from vecinos.neighbors.targets import Labels
from vecinos.neighbors.validation import check_same_kind, of_one_kind
from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.errors import InputError
from vecinos.storage.estimator import snapshot


def accuracy(predicted: Array, y: Any, sample_weight: Any) -> float:
    """Against any labels that `fit` takes. scikit-learn refuses numbers held as objects."""
    truth = np.asarray(y)
    truth = of_one_kind(truth.astype(object)) if truth.dtype.kind in "OT" and truth.ndim else y
    return float(accuracy_score(truth, predicted, sample_weight=sample_weight))


def accuracy_with_rejections(
    predicted: Array, y: Any, sample_weight: Any, classes: Array, reject_label: Any
) -> float:
    """A rejection counts as an error, except where y holds the reject label."""
    truth = np.asarray(y, object).ravel()
    if len(truth) != len(predicted):
        raise InputError(f"X has {len(predicted)} rows, but y has {len(truth)} labels.")
    check_same_kind(np.array(truth[truth != reject_label].tolist()), classes)
    is_right = predicted == truth
    return float(accuracy_score(np.ones_like(is_right), is_right, sample_weight=sample_weight))


class Classifier(ClassifierMixin):
    """A classifier that rejects nothing."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        return accuracy(self.predict(X), y, sample_weight)


class NeighborsClassifier(ClassifierMixin):
    """A classifier that holds its rows' labels, in one output or several."""

    _targets: Labels

    @property
    @snapshot
    def classes_(self) -> Any:
        return self._targets.classes if self.outputs_2d_ else self._targets.classes[0]

    @property
    def outputs_2d_(self) -> bool:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._targets.n_outputs > 1

    def _by_output(self, shares: Floats) -> Any:
        """The columns of `class_shares`, as an array for each output if there are several."""
        sizes = [len(classes) for classes in self._targets.classes]
        return np.hsplit(shares, np.cumsum(sizes[:-1])) if sizes[1:] else shares

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
