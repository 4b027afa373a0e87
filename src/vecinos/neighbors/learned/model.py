"""What the learned estimators hold, and how it answers: a soft vote, and then an adjustment."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from vecinos.metrics.fitting import Distance
from vecinos.neighbors.learned.additive import Additive
from vecinos.neighbors.learned.terms import Term, basis_of, spans_of
from vecinos.runtime.arrays import Array, Bools, Floats, Ints
from vecinos.runtime.progress import batches
from vecinos.search.corpus import Corpus
from vecinos.search.index import Neighbors

_LEAST_PROBABILITY = 0.008  # shared among the classes; a ratio of smaller ones means little
_DONORS, _NEAREST_DONORS = 2000, 9  # cases that may fill a query's gap, and those that do
_NUMBERS_AT_ONCE = 1 << 21  # bounds the memory of a batch of queries
_NODES = 24  # of the integral that shares an adjustment out among the columns


class Cases(NamedTuple):
    """The training rows, shuffled, so that the file's order decides no tie."""

    cells: Floats
    targets: Array  # class codes, or standardised numbers
    weights: Floats  # with a mean of 1
    rows: Ints  # their positions in X
    n_classes: int  # 0 for numbers

    def outputs(self) -> Any:
        """A sparse matrix (cases, outputs): one-hot classes, or the numbers."""
        if not self.n_classes:
            return sparse.csr_array(self.targets[:, None])
        entries = np.ones(len(self.rows)), self.targets, np.arange(len(self.rows) + 1)
        return sparse.csr_array(entries, (len(self.rows), self.n_classes))


class Tuning(NamedTuple):
    sharpness: float = 1.0  # a neighbour at distance d has the weight exp(−sharpness × d)
    strength: float = 0.0  # of the adjustment, from 0 to 1
    smoothing: float = 0.1  # the share of the average row


class Means(NamedTuple):
    """For each query, the means of its neighbours' outputs and of their additive predictions."""

    outputs: Floats
    trends: Floats


class Answered(NamedTuple):
    """A batch of queries, with their neighbours, those neighbours' shares and the answers."""

    basis: Any
    found: Neighbors
    shares: Any
    answers: Floats

    def probabilities(self, class_weights: Floats) -> Floats:
        return normalized(self.answers * class_weights)


class Threshold(NamedTuple):
    """From probabilities to labels."""

    answers: Array  # the classes, and then any reject label
    min_share: float = 0.0

    def rejects(self, probabilities: Floats) -> Bools:
        return np.asarray(probabilities.max(axis=1) < self.min_share)

    def labels(self, probabilities: Floats) -> Array:
        return self.answers[np.where(self.rejects(probabilities), -1, probabilities.argmax(axis=1))]


@dataclass
class LearnedModel:
    """Cases, with the distance that finds them and the additive model that adjusts their answer.

    Attributes
    ----------
    embedding : sparse array of shape (n_knots, n_dimensions)
        A point for each knot. A row's point is interpolated, and the distance is Manhattan.
    """

    cases: Cases
    terms: list[Term]
    embedding: Any
    additive: Additive | None
    tuning: Tuning

    @cached_property
    def basis(self) -> Any:
        return basis_of(self.terms, self.cases.cells)

    @cached_property
    def corpus(self) -> Corpus:
        return manhattan_corpus(self.basis, self.embedding)

    @cached_property
    def outputs(self) -> Any:
        return self.cases.outputs()

    @cached_property
    def prior(self) -> Floats:
        return np.asarray(self.cases.weights @ self.outputs / self.cases.weights.sum())

    @cached_property
    def trends(self) -> Floats:
        return self.trend(self.basis)

    def trend(self, basis: Any) -> Floats:
        """The additive model's prediction, or 0 if there is none."""
        if self.additive is None:
            return np.zeros((basis.shape[0], 1))
        return self.additive.predict(basis)

    def query_basis(self, cells: Floats, threads: int) -> Any:
        """The basis of some queries.

        Nothing was learnt about a missing number in a column that had none. It takes the median
        of the cases that are nearest by the other columns.
        """
        had_gaps = {term.column for term in self.terms if term.part == "missing"}
        spans = {
            term.column: span
            for term, span in zip(self.terms, spans_of(self.terms), strict=True)
            if term.is_number and term.column not in had_gaps
        }
        basis, columns = basis_of(self.terms, cells), np.array([*spans], int)
        n_gaps = np.isnan(cells[:, columns]).sum(axis=1)
        queries = np.flatnonzero((n_gaps > 0) & (n_gaps < len(self.terms)))
        if not len(queries):
            return basis
        cells, points = cells.copy(), points_of(basis[queries], self.embedding)
        k = min(len(self.corpus), _NEAREST_DONORS)
        axes = np.array([self.embedding[span].indices[0] for span in spans.values()])
        patterns, pattern_of = np.unique(np.isnan(cells[queries][:, columns]), False, True, axis=0)
        for pattern, gaps in enumerate(patterns):
            donors = np.delete(self.corpus.rows[:_DONORS], axes[gaps], axis=1)
            own = np.flatnonzero(pattern_of == pattern)
            found = Corpus(donors, None, Distance("manhattan")).nearest(
                np.delete(points[own], axes[gaps], axis=1), k, threads=threads
            )
            for column in columns[gaps]:
                cells[queries[own], column] = np.median(self.cases.cells[found.rows, column], 1)
        return basis_of(self.terms, cells)

    def answer_all(
        self, cells: Floats, k: int, threads: int, verbose: bool, width: int
    ) -> Iterator[Answered]:
        """Batches small enough to hold `width` numbers for each of the k neighbours."""
        step = _NUMBERS_AT_ONCE // max(k * width, len(self.prior), self.embedding.shape[1])
        for part in batches(len(cells), max(1, step), verbose):
            basis = self.query_basis(cells[part], threads)
            found = self.corpus.nearest(points_of(basis, self.embedding), k, threads=threads)
            shares = self.shares(found, self.tuning.sharpness)
            answers = self.answer(self.means(shares), self.trend(basis), self.tuning)
            yield Answered(basis, found, shares, answers)

    def shares(self, found: Neighbors, sharpness: float) -> Any:
        """A sparse matrix (queries, cases) whose rows add up to 1, with the nearest case first."""
        rows = found.rows.clip(max=len(self.corpus) - 1)  # an empty slot is infinitely far
        shares = softmax(np.log(self.cases.weights)[rows] - sharpness * found.distances, axis=1)
        starts = np.arange(len(rows) + 1) * rows.shape[1]
        return sparse.csr_array(
            (shares.ravel(), rows.ravel(), starts), (len(rows), len(self.corpus))
        )

    def means(self, shares: Any) -> Means:
        return Means((shares @ self.outputs).toarray(), shares @ self.trends)

    def answer(self, means: Means, trend: Floats, tuning: Tuning) -> Floats:
        """The probabilities or the numbers (queries, outputs). `trend` is that of the queries."""
        vote, theirs = (self._smoothed(each, tuning) for each in means)
        if self.additive is None:
            return vote
        if not self.cases.n_classes:
            return vote + tuning.strength * (trend - theirs)
        least = _LEAST_PROBABILITY / self.cases.n_classes
        return normalized(vote * ((trend + least) / (theirs + least)) ** tuning.strength)

    def _smoothed(self, means: Floats, tuning: Tuning) -> Floats:
        return (1 - tuning.smoothing) * means + tuning.smoothing * self.prior

    def spreads(self, shares: Any) -> Floats:
        """How far the neighbours' numbers, once adjusted, lie from their mean."""
        residuals = self.cases.targets - self.tuning.strength * self.trends[:, 0]
        means = np.repeat(shares @ residuals, np.diff(shares.indptr))
        deviations = shares.data * np.abs(residuals[shares.indices] - means)
        return np.add.reduceat(deviations, shares.indptr[:-1])

    def adjustments(self, basis: Any, shares: Any, winners: Any = None, costs: Any = 1.0) -> Floats:
        """For each query and column, what its difference from the neighbours adds to the answer.

        That is to the number, or to the probability of the class `winners`.
        """
        n_queries, (_, strength, smoothing) = basis.shape[0], self.tuning
        adjustments = np.zeros((n_queries, self.cases.cells.shape[1]))
        if self.additive is None:
            return adjustments
        rows = shares.indices.reshape(n_queries, -1)
        # The average row is one more neighbour.
        weights = (1 - smoothing) * shares.data.reshape(rows.shape)
        weights = np.column_stack([weights, np.full(n_queries, smoothing)])
        slopes = strength * weights[:, :, None]
        if self.cases.n_classes:
            vote = costs * self._smoothed(self.means(shares).outputs, self.tuning)
            slopes = self._class_slopes(self.additive, basis, rows, weights, vote, winners)
        near, masses = self.basis[rows.ravel()], self.cases.weights @ self.basis / len(self.corpus)
        for term, span in zip(self.terms, spans_of(self.terms), strict=True):
            effects = self.additive.effects[span]
            theirs = (near[:, span] @ effects).reshape(*rows.shape, -1)
            average = np.broadcast_to(masses[span] @ effects, theirs[:, :1].shape)
            differences = (basis[:, span] @ effects)[:, None] - np.hstack([theirs, average])
            adjustments[:, term.column] += np.einsum("qkc,qkc->q", slopes, differences)
        return adjustments

    def _class_slopes(
        self,
        additive: Additive,
        basis: Any,
        rows: Ints,
        weights: Floats,
        vote: Floats,
        winners: Ints,
    ) -> Floats:
        """The winner's probability against each neighbour's logits (queries, neighbours, classes).

        It is averaged as the neighbours move to the query, which makes the columns' parts add up:
        the integrated gradients of Sundararajan et al. (2017).
        """
        strength, least = self.tuning.strength, _LEAST_PROBABILITY / self.cases.n_classes
        theirs = additive.scores(self.basis[rows.ravel()]).reshape(*rows.shape, -1)
        start = np.hstack([theirs, np.broadcast_to(np.log(self.prior), theirs[:, :1].shape)])
        way, is_winner = additive.scores(basis)[:, None] - start, np.eye(len(self.prior))[winners]
        before = np.einsum("qk,qkc->qc", weights, softmax(start, axis=2)) + least
        slopes = np.zeros(start.shape)
        for node, width in zip(*np.polynomial.legendre.leggauss(_NODES), strict=True):
            trends = softmax(start + (node + 1) / 2 * way, axis=2)
            mean = np.einsum("qk,qkc->qc", weights, trends) + least
            answer = normalized(vote * (mean / before) ** strength)
            won = (answer * is_winner).sum(axis=1, keepdims=True)
            by_mean = (strength * won * (is_winner - answer) / mean)[:, None]
            by_logit = trends * (by_mean - (by_mean * trends).sum(axis=2, keepdims=True))
            slopes += width / 2 * weights[:, :, None] * by_logit
        return slopes

    def column_weights(self) -> Floats:
        """Each column's share of the distance between two rows drawn at random."""
        masses, weights = self.cases.weights @ self.basis, np.zeros(self.cases.cells.shape[1])
        for term, span in zip(self.terms, spans_of(self.terms), strict=True):
            points, shares = self.embedding[span], masses[span] / masses[span].sum()
            if term.is_number:
                places = points.sum(axis=1)
                weights[term.column] += shares @ np.abs(places - places[:, None]) @ shares
            else:
                weights[term.column] += 2 * (shares * (1 - shares)) @ abs(points).sum(axis=1)
        return weights / (weights.sum() or 1.0)


def points_of(basis: Any, embedding: Any) -> Array:
    points: Array = (basis @ embedding).astype(np.float32).toarray()
    return points


def manhattan_corpus(basis: Any, embedding: Any) -> Corpus:
    return Corpus(points_of(basis, embedding), None, Distance("manhattan"))


def normalized(scores: Floats) -> Floats:
    """Rows that add up to 1, and in which nothing is exactly 0."""
    shares = scores / scores.sum(axis=1, keepdims=True)
    return np.asarray(shares.clip(np.finfo(np.float64).tiny))
