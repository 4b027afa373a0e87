"""Accuracy against storage, with selection inside each training fold."""

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, check_cv

from vecinos.encoding.containers import as_table, take_rows
from vecinos.metrics.fitting import Distance, declared
from vecinos.neighbors.confusion import Confusion
from vecinos.neighbors.validation import encode_labels
from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import InputError
from vecinos.runtime.parameters import parameters
from vecinos.runtime.progress import progress
from vecinos.selection.base import Selection, Selector
from vecinos.selection.classifier import SelectedClassifier, as_chain
from vecinos.selection.methods import METHODS
from vecinos.selection.resampling import kept_columns, kept_rows
from vecinos.selection.training import TrainingSet

USUAL_METHODS = ("wilson", "repeated", "allknn", "hart", "reduced", "ib3", "fcnn", "drop3")


class Score(NamedTuple):
    """How one selector did. The first three figures pool the predictions of all the folds."""

    name: str
    accuracy: float
    kappa: float  # Cohen's
    worst_recall: float  # of any class
    kept: float  # the mean share of the training rows
    seconds: float  # the median time to fit one fold


class Fold(NamedTuple):
    X_train: Any
    y_train: Any
    X_test: Any
    y_test: Any


def compare_selectors(
    X: Any,
    y: Any,
    selectors: Any = None,
    *,
    cv: Any = 10,
    groups: Any = None,
    classifier: Any = None,
    verbose: bool = False,
) -> list[Score]:
    """Cross-validate selectors on the same folds, selecting from each training fold alone.

    Parameters
    ----------
    X : array-like, sparse matrix or frame of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    selectors : list, or dict from names, default=None
        Each entry is a selector, a list of them to apply in turn, or None to keep every row (under
        the first selector's distance). By default: None, eight common methods, and Wilson's
        followed by Hart's, all Euclidean.
    cv : int, splitter or iterable of (train, test), default=10
        A number means that many stratified folds, unshuffled.
    groups : array-like of shape (n_samples,), default=None
        Rows of one group stay in one fold.
    classifier : classifier, default=None
        As in `SelectedClassifier`: 1-NN by default.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    scores : list of named tuples
        For each entry its `name`, `accuracy`, `kappa`, `worst_recall`, the share `kept`, and the
        `seconds` that a fit takes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from vecinos import HartCondensing, compare_selectors
    >>> for score in compare_selectors(*load_iris(return_X_y=True), [None, HartCondensing()]):
    ...     print(f"{score.name}: {score.accuracy:.0%} right with {score.kept:.0%} of the rows")
    all rows: 96% right with 100% of the rows
    HartCondensing: 95% right with 15% of the rows
    """
    table = as_table(X)
    classes, codes = encode_labels(y, table.shape[0])
    named = _named(_default_selectors() if selectors is None else selectors)
    if groups is not None and isinstance(cv, int | np.integer):
        cv = StratifiedGroupKFold(cv)
    splits = list(check_cv(cv, codes, classifier=True).split(table, codes, groups))
    precomputed = declared(getattr(_first_selector(named), "metric", "euclidean")).is_pairwise

    def folds() -> Iterator[Fold]:
        with progress("Comparing", len(splits), verbose) as advance:
            for train, test in splits:
                X_test = take_rows(table, test)
                X_test = kept_columns(X_test, train) if precomputed else X_test
                X_train = kept_rows(table, train, precomputed)
                yield Fold(X_train, classes[codes[train]], X_test, classes[codes[test]])
                advance(1)

    return score_on_folds(named, folds(), classifier)


def score_on_folds(
    selectors: Mapping[str, Any], folds: Iterable[Fold], classifier: Any = None
) -> list[Score]:
    """`compare_selectors` on folds that the caller has prepared."""
    first = _first_selector(selectors)
    everything = _KeepAll(**{name: getattr(first, name) for name in Distance._fields if first})
    actual = []
    runs: dict[str, list[tuple[Array, float, float]]] = {name: [] for name in selectors}
    for fold in folds:
        actual.append(np.ravel(fold.y_test))
        for name, selector in selectors.items():
            model = SelectedClassifier(everything if selector is None else selector, classifier)
            start = time.perf_counter()
            model.fit(fold.X_train, fold.y_train)
            seconds = time.perf_counter() - start
            kept = len(model.sample_indices_) / len(fold.y_train)
            runs[name].append((model.predict(fold.X_test), kept, seconds))
    if not actual:
        raise InputError("cv gave no folds.")
    return [_score(name, np.concatenate(actual), runs[name]) for name in selectors]


def _score(name: str, actual: Array, runs: list[tuple[Array, float, float]]) -> Score:
    predictions, kept, seconds = zip(*runs, strict=True)
    found = Confusion(np.unique(actual).tolist(), actual, np.concatenate(predictions))
    figures = found.accuracy, found.kappa, found.recall.min(), np.mean(kept), np.median(seconds)
    return Score(name, *map(float, figures))


@parameters
class _KeepAll(Selector):
    def _select(self, training: TrainingSet) -> Selection:
        return Selection.of(training, training.everyone)


def _default_selectors() -> list[Any]:
    usual = {name: METHODS[name]() for name in USUAL_METHODS}
    usual["ib3"].set_params(random_state=0)
    return [None, *usual.values(), [usual["wilson"], usual["hart"]]]


def _named(selectors: Any) -> dict[str, Any]:
    """Entries without names are called by their classes, and numbered if those repeat."""
    if isinstance(selectors, Mapping):
        named = dict(selectors)
    else:
        named = {}
        for entry in as_chain(selectors):
            links = (type(link).__name__ for link in as_chain(entry))
            name = "all rows" if entry is None else " + ".join(links)
            names = (name, *(f"{name} ({number + 2})" for number in range(len(named))))
            named[next(free for free in names if free not in named)] = entry
    if not named:
        raise InputError("selectors is empty, so there is nothing to compare.")
    return named


def _first_selector(selectors: Mapping[str, Any]) -> Selector | None:
    links = (link for entry in selectors.values() for link in as_chain(entry))
    return next((link for link in links if isinstance(link, Selector)), None)
