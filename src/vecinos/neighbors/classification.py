"""What the classifiers share: their classes, their score, and their answers for a batch."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from vecinos.neighbors.neighbourhoods import Neighbourhoods
from vecinos.neighbors.rules.election import ClassStatistics, Election, Voting
from vecinos.neighbors.rules.rejection import Rejection
from vecinos.neighbors.targets import Labels
from vecinos.neighbors.validation import of_one_kind
from vecinos.runtime.arrays import Array, Floats
from vecinos.storage.estimator import snapshot


class Classifier(ClassifierMixin):
    """Scores against any labels that `fit` takes. scikit-learn refuses numbers held as objects."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        truth = np.asarray(y)
        truth = of_one_kind(truth.astype(object)) if truth.dtype.kind in "OT" and truth.ndim else y
        return float(super().score(X, truth, sample_weight))


class NeighborsClassifier(Classifier):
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
        """The columns of `predict_shares`, as an array for each output if there are several."""
        sizes = [len(classes) for classes in self._targets.classes]
        return np.hsplit(shares, np.cumsum(sizes[:-1])) if sizes[1:] else shares

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def predict_labels(
    statistics: list[ClassStatistics],
    rejection: Rejection,
    answers: list[Array],
    found: Neighbourhoods,
    voting: Voting,
) -> tuple[Array, int]:
    """`answers` has each output's classes, and then any reject label."""
    columns = []
    for output, choices in enumerate(answers):
        election = Election(found, voting, statistics[output], output)
        codes = election.winners
        if rejection.is_on:
            codes = np.where(rejection.rejects(election), -1, codes)
        columns.append(choices[codes])
    return np.column_stack(columns) if columns[1:] else columns[0], election.n_unanswered


def predict_shares(
    statistics: list[ClassStatistics], found: Neighbourhoods, voting: Voting
) -> tuple[Floats, int]:
    """The shares of all the outputs' classes, side by side."""
    elections = [Election(found, voting, each, output) for output, each in enumerate(statistics)]
    shares = np.concatenate([election.probabilities() for election in elections], axis=1)
    return shares, elections[0].n_unanswered
