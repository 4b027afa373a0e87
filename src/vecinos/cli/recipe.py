"""What `classify`, `regress` and `select` fit.

`Recipe.fit` sees only the rows that it is given. Scaling, weights, k, thresholds and selection are
all learnt there, which is what makes a cross-validation of it honest.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

import vecinos
from vecinos.cli import console, values
from vecinos.cli.commands import Classify, Regress
from vecinos.cli.examples import Examples
from vecinos.cli.methods import Method, parse_chain
from vecinos.cli.model import Model
from vecinos.cli.options import Neighbours, Rejection, flag, given, keyword
from vecinos.cli.space import Space, choose_space
from vecinos.cli.text import text_space
from vecinos.encoding.containers import take_rows
from vecinos.neighbors.rules import NAMED_WEIGHTS, RULES, TIE_BREAKS
from vecinos.runtime.errors import InputError
from vecinos.tables.wording import count, quote

_LARGEST_K = 50
_FEW_CANDIDATES = 6
# Leave-one-out costs the square of the rows, in each fold. Beyond this many it takes a sample.
CHOICE_ROWS = 20_000


@dataclass(frozen=True)
class Recipe:
    """All that the options say about a model.

    Attributes
    ----------
    estimator
        Unfitted, and still without its distance, k and thresholds.
    k : "sqrt", list of int or None
        The k, or those to choose from. None is for an estimator that has none.
    """

    space: Space
    estimator: Any
    k: str | list[int] | None
    seed: int
    thresholds: dict[str, Any] = field(default_factory=dict)
    methods: list[Method] = field(default_factory=list)

    def fit(self, examples: Examples, show: bool = False) -> tuple[Model, Any]:
        """The model, and the result of `choose_n_neighbors` if k was chosen."""
        encoding, distance = self.space.fit(examples)
        X, y = encoding.apply(examples.X), examples.y
        estimator = clone(self.estimator).set_params(**distance)
        choice = None
        if self.k is not None:
            choice = self._choose_k(estimator, X, examples)
            estimator.set_params(n_neighbors=choice.best if choice else self._only_k(examples))
        thresholds = dict(self.thresholds)
        if (rate := thresholds.pop("false_accept_rate", None)) is not None:
            thresholds["max_distance"] = vecinos.choose_max_distance(estimator, X, y, rate)
        estimator.set_params(**thresholds)
        if self.methods:
            verbose = show and console.shows_progress()
            selectors = [method.build(distance, verbose) for method in self.methods]
            estimator = vecinos.SelectedClassifier(selectors, estimator)
        weights = {} if examples.weights is None else {"sample_weight": examples.weights}
        estimator.fit(X, y, **weights)
        sizes = examples.class_sizes if examples.has_classes else {}
        lines = examples.table.lines[examples.rows]
        return Model(examples.schema, encoding, estimator, lines, sizes), choice

    def error_curve(self, examples: Examples, choice: Any) -> Any:
        """A choice of k to plot: the one that was made, unless it had few candidates or none."""
        if self.k is None or self.methods or not isinstance(self.estimator.weights, str):
            return choice
        if choice is not None and len(choice.candidates) > _FEW_CANDIDATES:
            return choice
        given_ks = self.k if isinstance(self.k, list) else []
        wider = replace(self, k=sorted({*range(1, _LARGEST_K + 1), *given_ks}))
        encoding, distance = self.space.fit(examples)
        estimator = clone(self.estimator).set_params(**distance)
        return wider._choose_k(estimator, encoding.apply(examples.X), examples)

    def _only_k(self, examples: Examples) -> str | int:
        if not isinstance(self.k, list):
            return "sqrt"
        if self.k[0] > len(examples):
            raise InputError(
                f"k is {self.k[0]:,}, but there {'are' if len(examples) > 1 else 'is'} only "
                f"{count(len(examples), 'row')} to learn from"
            )
        return self.k[0]

    def _choose_k(self, estimator: Any, X: Any, examples: Examples) -> Any:
        if not isinstance(self.k, list) or len(self.k) == 1:
            return None
        if len(examples) > CHOICE_ROWS and self.space.metric != "precomputed":
            sample = examples.sample(CHOICE_ROWS, self.seed)
            X, examples = take_rows(X, sample), examples.take(sample)
        groups = examples.groups
        left_out = 1 if groups is None else np.unique(groups, return_counts=True)[1].max()
        if not (candidates := [k for k in self.k if k <= len(examples) - left_out]):
            return None
        return vecinos.choose_n_neighbors(
            estimator, X, examples.y, candidates, groups=groups, sample_weight=examples.weights
        )


def classifying(args: Classify, examples: Examples) -> Recipe:
    by_text = args.wording.text is not None
    space = text_space(args.wording) if by_text else choose_space(args.distance, examples)
    methods = parse_chain(args.select, args.selection, examples, args.seed) if args.select else []
    if not methods and (args.selection.protect or args.selection.shuffle):
        raise InputError("--protect and --shuffle need --select")
    if methods and examples.weights is not None:
        raise InputError("--sample-weight does not go with --select, whose methods take no weights")
    vote = given(args.vote)
    rule = values.known(vote.get("rule", "vote"), "--rule", [*RULES, "minimum_distance"])
    if rule == "minimum_distance":
        return Recipe(space, _minimum_distance(args), None, args.seed, methods=methods)
    if "prototype" in vote:
        raise InputError("--prototype needs --rule minimum_distance")
    if "tie_break" in vote:
        values.known(vote["tie_break"], "--tie-break", [*TIE_BREAKS])
    if "class_weight" in vote:
        vote["class_weight"] = _class_weight(vote["class_weight"], examples)

    # Condensing answers for plain 1-NN, and tied rows cannot change a class's mean distance.
    is_plain_1nn = bool(methods) and args.neighbours.k is None
    voting = _voting(args.neighbours, ties=not is_plain_1nn and rule != "class_mean_distance")
    estimator = vecinos.KNeighborsClassifier(**voting, **vote, random_state=args.seed)
    thresholds = _thresholds(args.rejection, examples)
    k = _ks(args.neighbours.k, voting["weights"], _fewest_voters(thresholds), bool(methods))
    return Recipe(space, estimator, k, args.seed, thresholds, methods)


def regressing(args: Regress, examples: Examples) -> Recipe:
    space, voting = choose_space(args.distance, examples), _voting(args.neighbours)
    k = _ks(args.neighbours.k, voting["weights"])
    return Recipe(space, vecinos.KNeighborsRegressor(**voting), k, args.seed)


def selecting(space: Space, methods: list[Method], seed: int) -> Recipe:
    """1-NN on the rows that the methods keep."""
    return Recipe(space, vecinos.KNeighborsClassifier(), [1], seed, methods=methods)


def _minimum_distance(args: Classify) -> Any:
    unused = given(args.neighbours) | given(args.vote) | given(args.rejection)
    if names := sorted(unused.keys() - {"rule", "prototype"}):
        raise InputError(f"--rule minimum_distance has no vote, so it takes no {flag(names[0])}")
    return vecinos.MinimumDistanceClassifier(prototype=args.vote.prototype or "nearest_to_mean")


def _voting(neighbours: Neighbours, ties: bool = True) -> dict[str, Any]:
    text = neighbours.weights or "uniform"
    weights: str | list[float]
    if text[:1].isalpha():
        weights = values.known(text, "--weights", [*NAMED_WEIGHTS])
    else:
        weights = [values.weight(item, "--weights") for item in values.items([text])]
    return {"weights": weights, "include_ties": given(neighbours).get("ties", ties)}


def _class_weight(text: str, examples: Examples) -> str | dict[str, float]:
    if keyword(text) == "balanced":
        return "balanced"
    return values.named_weights(text, "--class-weight", [*examples.class_sizes], "balanced")


def _thresholds(rejection: Rejection, examples: Examples) -> dict[str, Any]:
    thresholds = given(rejection)
    if {"max_distance", "false_accept_rate"} <= thresholds.keys():
        raise InputError("--false-accept-rate chooses --max-distance, so give only one of them")
    if (votes := thresholds.get("min_votes", "majority")) != "majority":
        if not votes.isdecimal():
            raise InputError(f"--min-votes takes a whole number or majority, not {quote(votes)}")
        thresholds["min_votes"] = int(votes)
    if thresholds and (label := thresholds.get("reject_label", "rejected")) in examples.class_sizes:
        raise InputError(f"{quote(label)} is a class, so give --reject-label another word")
    return thresholds


def _fewest_voters(thresholds: dict[str, Any]) -> int:
    """The smallest k that lets the thresholds on votes both pass and fail."""
    on_votes = [thresholds.get(name) for name in ("min_votes", "min_margin", "min_share")]
    if on_votes == [None] * 3:
        return 1
    return max(3, *(value if isinstance(value, int) else 0 for value in on_votes))


def _ks(text: str | None, weights: Any, fewest: int = 1, selected: bool = False) -> str | list[int]:
    if text == "sqrt":
        return text
    if text not in (None, "loo", "auto"):
        return values.counts(str(text), "-k", "sqrt, loo, ")
    if isinstance(weights, list):
        return [len(weights)] if text is None else [*range(1, len(weights) + 1)]
    if selected and text is None:
        return [fewest]
    return [*range(fewest, max(fewest, _LARGEST_K) + 1)]
