"""Fitting a model to some of a table's rows."""

import warnings
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone

import vecinos
from vecinos.encoding.containers import take_rows
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import note, warn
from vecinos.tables.wording import count, listing
from vecinos.workflow.checks.drift import extents_of
from vecinos.workflow.checks.extreme_values import warn_of_extreme_values
from vecinos.workflow.checks.leaks import warn_of_leaks
from vecinos.workflow.model.distances import TableDistance
from vecinos.workflow.model.fitted_model import FittedModel, task_of
from vecinos.workflow.model.initial_centers import encoded_start
from vecinos.workflow.model.predictions import distances_to_centres
from vecinos.workflow.model.privacy import without_dropped_rows
from vecinos.workflow.model.training_data import Columns, Examples

if TYPE_CHECKING:
    from vecinos.workflow.model.selector_names import Method

ERROR_RATES = "false_accept_rate", "false_reject_rate"  # either chooses `max_distance`
LARGEST_K = 50
# Leave-one-out costs the square of the rows, in each fold. Beyond this many it takes a sample.
NEIGHBORS_SAMPLE = 20_000
CLUSTERS_SAMPLE = 100_000  # choosing the number of clusters takes a fit for each candidate
_SPARED = "so it has spared them; check that the features can tell them from the other classes"


@dataclass(frozen=True)
class Trainer:
    """All that the arguments say about a model.

    `fit` sees only the rows that it is given. Scaling, weights, k, thresholds and selection are all
    learnt there, which is what makes a cross-validation of it honest.

    Attributes
    ----------
    estimator
        Unfitted, and still without its distance.
    candidates : list of int or None
        The numbers of neighbours or clusters to choose from, ascending. Empty means the usual
        numbers of clusters, and None that the estimator needs no number.
    only_selects : bool
        Whether the user asked for a selection, and the estimator is merely 1-NN on what it keeps.
    columns : Columns
        The arguments that name columns, as they were given.
    """

    distance: TableDistance
    estimator: Any
    candidates: list[int] | None
    seed: int
    verbose: bool = False
    error_rates: dict[str, float] = field(default_factory=dict)
    methods: list["Method"] = field(default_factory=list)
    only_selects: bool = False
    has_own_candidates: bool = False
    columns: Columns = field(default_factory=Columns)

    @property
    def task(self) -> str:
        return task_of(self.estimator)

    @property
    def chooses(self) -> bool:
        return self.candidates is not None and len(self.candidates) != 1

    def fit(self, examples: Examples, in_fold: bool = False) -> tuple[FittedModel, Any]:
        """The model, and the result of choosing its number of neighbours or clusters, if any."""
        self.check_size(examples.table.source, len(examples))
        if in_fold:
            return self._fit(examples, in_fold)
        extents = None
        if not self.distance.kind.is_pairwise:
            warn_of_extreme_values(examples)
            warn_of_leaks(examples)
            extents = extents_of(examples.X)
        model, choice = self._fit(examples, in_fold)
        if self.methods:
            refit = partial(self.with_k_of(model)._fit, in_fold=True)
            model = without_dropped_rows(model, examples, lambda rows: refit(rows)[0])
        return replace(model, extents=extents), choice

    def _fit(self, examples: Examples, in_fold: bool) -> tuple[FittedModel, Any]:
        encoding, distance = self.distance.fit(examples)
        X, y, verbose = encoding.apply(examples.X), examples.y, self.verbose and not in_fold
        estimator, choice = self.configure(X, examples, distance)
        if choice is not None and not in_fold:
            self.announce(choice, examples)
        if self.task == "cluster":
            estimator.set_params(init=encoded_start(estimator.init, encoding), verbose=verbose)
            estimator.fit(X).set_params(init=self.estimator.init, verbose=False)
            model = FittedModel(examples.schema, encoding, estimator)
            return replace(model, radius=float(distances_to_centres(estimator, X).max())), choice
        if rate := self.error_rates:
            estimator.set_params(max_distance=vecinos.choose_max_distance(estimator, X, y, **rate))
        if self.methods:
            selectors = [method.build(distance, examples, verbose) for method in self.methods]
            estimator = self._select(
                vecinos.SelectedClassifier(selectors, estimator), X, y, in_fold
            )
        else:
            weights = {} if examples.weights is None else {"sample_weight": examples.weights}
            estimator.fit(X, y, **weights)
        classes = examples.class_sizes, examples.class_values
        lines, groups = examples.table.lines[examples.rows], None
        if self.task == "regress" and examples.groups is not None:
            groups = np.unique(examples.groups, return_inverse=True)[1]
        model = FittedModel(examples.schema, encoding, estimator, lines, *classes)
        names_rows = not hasattr(model.voter, "prototypes_")  # in explanations
        return replace(model, ids=examples.ids if names_rows else None, groups=groups), choice

    def _select(self, selected: Any, X: Any, y: Any, in_fold: bool) -> Any:
        """Fit a `SelectedClassifier`, protecting each class from a method that would erase it."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"\w+ keeps no row of")
            selected.fit(X, y)
            for at, method in enumerate(self.methods):
                if not (lost := _lost_classes(selected.selectors_[at], y)):
                    continue
                sparing = clone(selected)
                sparing.selector[at].protect = [*(selected.selector[at].protect or ()), *lost]
                # In a method that repeats, protected rows go on voting, and may outvote a class.
                if others := _lost_classes(sparing.fit(X, y).selectors_[at], y):
                    outcome = (
                        f"and sparing those would erase {listing(others, 5)}; try another method"
                    )
                else:
                    selected, outcome = sparing, _SPARED
                if not in_fold:
                    erases = f"{method.name} keeps no row of {listing(lost, 5)}"
                    warn(f"by its own rule {erases}, {outcome}")
        return selected

    def with_k_of(self, model: FittedModel) -> "Trainer":
        return replace(self, candidates=[model.settings.n_neighbors]) if self.chooses else self

    def check_size(self, source: str, n_rows: int) -> None:
        candidates, only = self.candidates or [0], f"only {count(n_rows, 'row')}"
        if self.task == "cluster" and candidates[-1] > n_rows:
            asks = f" asks for {candidates[-1]:,} clusters, but {source} has {only}"
            raise InputError(Argument("n_clusters"), asks)
        if candidates[0] > n_rows:
            raise InputError(f"k is {candidates[0]:,}, but the model has {only} to learn from")

    def configure(self, X: Any, examples: Examples, distance: dict[str, Any]) -> tuple[Any, Any]:
        """An estimator that is ready to learn from rows like X, and any choice that was made."""
        estimator = clone(self.estimator).set_params(**distance)
        if self.candidates is None:
            return estimator, None
        name, choose = "n_neighbors", self._choose_neighbors
        if self.task == "cluster":
            name, choose = "n_clusters", self._choose_clusters
        choice = choose(estimator, X, examples) if self.chooses else None
        return estimator.set_params(**{name: choice.best if choice else self.candidates[0]}), choice

    def announce(self, choice: Any, examples: Examples) -> None:
        tried = [*map(int, choice.candidates)]
        among = ", ".join(map(str, tried))
        if len(tried) > 2 and tried[-1] - tried[0] == len(tried) - 1:
            among = f"{tried[0]} to {tried[-1]}"
        size = CLUSTERS_SAMPLE if self.task == "cluster" else NEIGHBORS_SAMPLE
        sample = f" on a sample of {size:,} rows" if self._samples(examples, size) else ""
        if self.task == "cluster":
            best = f"K = {choice.best} is the best of {among} by silhouette{sample} ("
            note(best, Argument("n_clusters", ...), " sets another)")
        else:
            unit = "one" if examples.groups is None else "one-group"
            note(f"k = {choice.best} is the best of {among} by leave-{unit}-out{sample}")

    def is_random(self, examples: Examples) -> bool:
        """Whether the seed can change the model."""
        return (
            self.task == "cluster"
            or getattr(self.estimator, "tie_break", None) == "random"
            or (self.chooses and self._samples(examples, NEIGHBORS_SAMPLE))
            or any(method.is_random for method in self.methods)
        )

    def _samples(self, examples: Examples, size: int) -> bool:
        return len(examples) > size and not self.distance.kind.is_pairwise

    def _choose_neighbors(self, estimator: Any, X: Any, examples: Examples) -> Any:
        if self._samples(examples, NEIGHBORS_SAMPLE):
            sample = examples.sample(NEIGHBORS_SAMPLE, self.seed)
            X, examples = take_rows(X, sample), examples.take(sample)
        groups = examples.groups
        left_out = 1 if groups is None else np.unique(groups, return_counts=True)[1].max()
        if not (candidates := [k for k in self.candidates or () if k <= len(examples) - left_out]):
            return None
        return vecinos.choose_n_neighbors(
            estimator, X, examples.y, candidates, groups=groups, sample_weight=examples.weights
        )

    def _choose_clusters(self, estimator: Any, X: Any, examples: Examples) -> Any:
        source = examples.table.source
        if len(examples) < 3:
            rows = count(len(examples), "row")
            few = f"{source} has only {rows}, too few to choose a number of clusters"
            raise InputError(f"{few}; give one with ", Argument("n_clusters", ...))
        if not (X.max(axis=0) - X.min(axis=0)).max():
            alike = f"the rows of {source} are all alike in the features used"
            raise InputError(alike, see("features"))
        if self._samples(examples, CLUSTERS_SAMPLE):
            X = X[examples.sample(CLUSTERS_SAMPLE, self.seed)]
        return vecinos.choose_n_clusters(
            X,
            self.candidates or None,
            metric=estimator.metric,
            random_state=self.seed,
            n_jobs=estimator.n_jobs,
            verbose=self.verbose,
        )


def _lost_classes(selector: Any, y: Any) -> list[str]:
    """Those that it was given and left no row of. An earlier method's reject label is no class."""
    lost = np.setdiff1d(selector.classes_, selector.kept_labels())
    return [str(label) for label in lost[np.isin(lost, y)]]
