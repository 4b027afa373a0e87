"""Learning a `LearnedModel`: the additive model, then the distance, and last the tuning."""

import math
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from vecinos.neighbors.learned.additive import Additive, fit_additive
from vecinos.neighbors.learned.model import Cases, LearnedModel, Tuning, manhattan_corpus
from vecinos.neighbors.learned.nca import Pairs, improved_weights
from vecinos.neighbors.learned.terms import (
    Term,
    basis_of,
    level_points,
    ranks_at,
    spans_of,
    standardized,
)
from vecinos.runtime.arrays import Array, Floats, Ints
from vecinos.runtime.progress import Advance
from vecinos.search.corpus import Corpus
from vecinos.search.heap import NO_ROW, Skip
from vecinos.search.index import Neighbors

_SAMPLE = 1500  # rows that the distance is learnt on, and as many that tune
_PAIRED = 32  # neighbours of each of the former
_ROUNDS = 2  # the second looks among better neighbours
_MOST_GAPS = 1 << 23  # fewer rows are paired where the table is wide
_MOST_PROBABILITIES = 1 << 19  # and fewer tune where the classes are many
_FEWEST_SAMPLED = 200
_MOST_ADJUSTED_CLASSES = 100
_CHANCE_OF_A_COPY = 0.1
_TEMPERATURE = 5.0  # in nats

_SHARPNESSES = 2 ** np.arange(-2, 2.1, 0.5)
_STRENGTHS = (2 / 3, 1.0)
_CLASS_SMOOTHINGS = (0.003, 0.02, 0.1, 0.3, 0.6)
_NUMBER_SMOOTHINGS = (0.0, 0.05, 0.15, 0.3, 0.6)


class HeldOut(NamedTuple):
    """Some cases, as the model answers each without it or its group."""

    cases: Ints
    answers: Floats
    shares: Any


def as_cases(
    cells: Floats, targets: Array, weights: Floats, n_classes: int, rng: np.random.Generator
) -> Cases:
    """Copies of a row are one case that weighs more, or each would predict the others.

    Not so where the columns have few values. There rows agree by chance, and so will new ones.
    """
    rows = np.flatnonzero(weights > 0)
    weights = weights[rows] / weights.max()
    whole = np.column_stack([cells[rows], targets[rows]]) + 0.0  # -0.0 is 0.0
    _, firsts, copy_of = np.unique(whole.view(f"V{whole[0].nbytes}").ravel(), True, True)
    chance = float(len(firsts))
    for column in cells[rows].T if len(firsts) < len(rows) else ():
        shares = np.bincount(np.unique(column, return_inverse=True)[1], weights) / weights.sum()
        chance *= shares @ shares
    if chance < _CHANCE_OF_A_COPY or len(firsts) == len(rows):
        rows, weights = rows[firsts], np.asarray(np.bincount(copy_of, weights), np.float64)
    else:
        order = np.argsort(copy_of, kind="stable")
        rows, weights = rows[order], weights[order]
    order = rng.permutation(len(rows))
    rows, weights = rows[order], weights[order] / weights.mean()
    return Cases(cells[rows], targets[rows], weights, rows, n_classes)


class Training:
    """One fit. Rows that share a tag are left out together."""

    def __init__(
        self, cases: Cases, terms: list[Term], tags: Ints, rng: np.random.Generator, threads: int
    ) -> None:
        self.cases, self.terms, self.tags, self.rng, self.threads = cases, terms, tags, rng, threads
        self.basis, self.spans = basis_of(terms, cases.cells), spans_of(terms)
        self.masses = cases.weights @ self.basis

    def run(self, k: int, adjust: bool, advance: Advance) -> tuple[LearnedModel, HeldOut | None]:
        """The model, and how it does on some cases, unless they are all of one group."""
        everyone = np.arange(len(self.tags))
        adjust = adjust and self.cases.n_classes <= _MOST_ADJUSTED_CLASSES
        additive = self._additive(everyone) if adjust else None
        advance(1)
        views = [
            self._views(term, span, additive)
            for term, span in zip(self.terms, self.spans, strict=True)
        ]
        n_views = sum(map(len, views))
        weights = np.full(n_views, 10 / (n_views + len(self.terms) + 1))
        can_leave_out = bool(np.ptp(self.tags))
        for _ in range(_ROUNDS if can_leave_out and n_views else 0):
            weights = improved_weights(self._pairs(views, weights), weights)
            advance(1)
        embedding = self._embedding(views, weights)
        model = LearnedModel(self.cases, self.terms, embedding, additive, Tuning())
        model.basis = self.basis
        return model, self._tune(model, k) if can_leave_out else None

    def _additive(self, cases: Ints) -> Additive:
        outputs, weights = self.cases.outputs()[cases].toarray(), self.cases.weights[cases]
        has_classes = self.cases.n_classes > 0
        return fit_additive(self.terms, self.basis[cases], outputs, weights, has_classes)

    def _views(self, term: Term, span: slice, additive: Additive | None) -> list[Any]:
        """The ways to measure a term, as points for its knots. The distance weighs and adds them.

        A number has its value, its rank, and how much the additive model has changed up to it.
        All three rise with it, so their weighted sum is one coordinate.
        """
        masses = self.masses[span]
        if not term.is_number:
            return [level_points(masses)]
        views = [term.knots, ranks_at(masses)]
        if additive is not None:
            changes = np.linalg.norm(np.diff(additive.effects[span], axis=0), axis=1)
            views.append(np.append(0, changes.cumsum()))
        return [standardized(view, masses)[:, None] for view in views]

    def _embedding(self, views: list[list[Any]], weights: Floats) -> Any:
        factors = iter(weights)
        blocks = [sum(next(factors) * view for view in its) for its in views]
        # A first dimension of zeros, so that a table with no term has one.
        return sparse.csr_array(sparse.block_diag([sparse.csr_array((0, 1)), *blocks]))

    def _others(self, corpus: Corpus, cases: Ints, k: int) -> Neighbors:
        skip, k = Skip(self.tags[cases], self.tags), min(k, len(corpus) - 1)
        return corpus.nearest(corpus.rows[cases], k, threads=self.threads, skip=skip)

    def _pairs(self, views: list[list[Any]], weights: Floats) -> Pairs:
        size = min(_SAMPLE, max(_MOST_GAPS // (len(weights) * _PAIRED), _FEWEST_SAMPLED))
        own, cases = self.rng.permutation(len(self.tags))[:size], self.cases
        corpus = manhattan_corpus(self.basis, self._embedding(views, weights))
        found = self._others(corpus, own, _PAIRED)
        near = np.where(found.rows == NO_ROW, own[:, None], found.rows)
        gaps, columns = np.empty((len(weights), *near.shape), np.float32), self.basis.tocsc()
        slots = iter(gaps)
        for term, span, its in zip(self.terms, self.spans, views, strict=True):
            for view in its:
                if term.is_number:
                    places = (columns[:, span] @ view[:, 0]).astype(np.float32)
                    np.abs(places[near] - places[own, None], out=next(slots))
                else:
                    levels = columns[:, span] @ np.arange(view.shape[0])
                    lengths = columns[:, span] @ abs(view).sum(axis=1)
                    differ = levels[near] != levels[own, None]
                    next(slots)[:] = differ * (lengths[near] + lengths[own, None])
        log_weights = np.where(found.rows == NO_ROW, -np.inf, np.log(cases.weights)[near])
        votes, targets = cases.targets[near], cases.targets[own]
        if cases.n_classes:
            return Pairs(
                gaps, 1.0 * (votes == targets[:, None]), None, cases.weights[own], log_weights
            )
        return Pairs(gaps, votes, targets, cases.weights[own], log_weights)

    def _held_out_trends(self, model: LearnedModel) -> tuple[Ints, Floats]:
        """Some cases, with the predictions of additive models that were fitted without them."""
        size = min(_SAMPLE, max(_MOST_PROBABILITIES // len(model.prior), _FEWEST_SAMPLED))
        if model.additive is None:
            own = self.rng.permutation(len(self.tags))[:size]
            return own, model.trends[own]
        groups = np.unique(self.tags, return_inverse=True)[1]
        n_groups = groups.max() + 1
        n_folds = min(max(3, n_groups // size), n_groups)
        fold_of = (self.rng.permutation(n_groups) % n_folds)[groups]
        cases, trends, tested = [], [], range(1 if n_groups >= 3 * size else n_folds)
        for fold in tested:
            cases.append(np.flatnonzero(fold_of == fold)[: size // len(tested)])
            additive = self._additive(np.flatnonzero(fold_of != fold))
            trends.append(additive.predict(self.basis[cases[-1]]))
        return np.concatenate(cases), np.concatenate(trends)

    def _tune(self, model: LearnedModel, k: int) -> HeldOut:
        """Take the mean of all tunings, weighed by a tempered likelihood of the held-out cases.

        On a small table, the single best one is often an accident.
        """
        own, trends = self._held_out_trends(model)
        found, cases = self._others(model.corpus, own, k), self.cases
        truth, weights = cases.targets[own], cases.weights[own]
        strengths = _STRENGTHS if model.additive is not None else (0.0,)
        smoothings = _CLASS_SMOOTHINGS if cases.n_classes else _NUMBER_SMOOTHINGS
        tunings, likelihoods = [], []
        for sharpness in _SHARPNESSES:
            means = model.means(model.shares(found, sharpness))
            for strength, smoothing in product(strengths, smoothings):
                answers = model.answer(means, trends, Tuning(sharpness, strength, smoothing))
                tunings.append((math.log(sharpness), strength, smoothing))
                if cases.n_classes:
                    likelihoods.append(weights @ np.log(answers[np.arange(len(own)), truth]))
                else:
                    error = np.average(np.square(answers[:, 0] - truth), weights=weights)
                    likelihoods.append(-weights.sum() * math.log(error + 1e-12) / 2)
        log_sharpness, *others = softmax(np.divide(likelihoods, _TEMPERATURE)) @ tunings
        model.tuning = tuning = Tuning(math.exp(log_sharpness), *map(float, others))
        shares = model.shares(found, tuning.sharpness)
        return HeldOut(own, model.answer(model.means(shares), trends, tuning), shares)
