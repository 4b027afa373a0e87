"""The additive model that adjusts the neighbours' answer: a function of each term, summed.

It is a ridge regression, or a logistic one, on the terms' knots. Under its prior a number's
function is a line in the number, plus a line in its rank, plus a random walk along the ranks.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

from vecinos.neighbors.learned.terms import Term, ranks_at, spans_of, standardized
from vecinos.runtime.arrays import Floats

_STEPS = 20


class Variances(NamedTuple):
    """Of the prior, in logits or in the target's deviations."""

    line: float
    walk: float
    level: float


_FOR_NUMBERS = Variances(0.15, 0.3, 0.1)
_FOR_CLASSES = Variances(0.4, 2.0, 0.4)
_FOR_TWO_CLASSES = Variances(0.2, 1.0, 0.2)  # whose two scores mirror each other


class Additive(NamedTuple):
    effects: Floats  # (knots, outputs)
    intercept: Floats
    has_classes: bool

    def scores(self, basis: Any) -> Floats:
        """The logit of each class, or the number."""
        return np.asarray(basis @ self.effects + self.intercept)

    def predict(self, basis: Any) -> Floats:
        scores = self.scores(basis)
        return np.asarray(softmax(scores, axis=1)) if self.has_classes else scores


def fit_additive(
    terms: list[Term], basis: Any, targets: Floats, weights: Floats, has_classes: bool
) -> Additive:
    """`targets` (rows, outputs) are one-hot classes, or standardised numbers."""
    total = weights.sum()
    start, variances, curvature = np.zeros(1), _FOR_NUMBERS, 1.0
    if has_classes:
        shares = (weights @ targets + 1 / targets.shape[1]) / (total + 1)
        start, curvature = np.log(shares), 0.4 * float(np.mean(shares * (1 - shares)))
        variances = _FOR_TWO_CLASSES if len(shares) == 2 else _FOR_CLASSES
    # The steps are taken in coordinates in which the loss curves about equally in all directions.
    masses, transposed = basis.T @ weights, basis.T.tocsr()
    factors = [
        _factor(term, masses[span] + 1e-9, variances)
        for term, span in zip(terms, spans_of(terms), strict=True)
    ]
    factor = sparse.block_diag([sparse.csr_array((0, 0)), *factors], format="csr")
    scales = 1 / np.sqrt(curvature * (factor.power(2).T @ masses) + 1)[:, None]
    factor_transposed, intercept_scale = factor.T.tocsr(), 1 / math.sqrt(curvature * total + 1)

    def unpack(flat: Floats) -> tuple[Additive, Floats]:
        point = flat.reshape(-1, len(start))
        draws = scales * point[1:]
        return Additive(factor @ draws, start + intercept_scale * point[0], has_classes), draws

    def loss(flat: Floats) -> tuple[float, Floats]:
        model, draws = unpack(flat)
        predicted = model.predict(basis)
        errors = weights[:, None] * (predicted - targets)
        if has_classes:
            value = -weights @ np.log(np.einsum("rc,rc->r", predicted, targets) + 1e-300)
        else:
            value = np.vdot(errors, predicted - targets) / 2
        slopes = scales * (factor_transposed @ (transposed @ errors) + draws)
        gradient = np.vstack([intercept_scale * errors.sum(axis=0), slopes])
        return float(value + np.vdot(draws, draws) / 2), gradient.ravel()

    zeros = np.zeros((len(scales) + 1) * len(start))
    options = {"maxiter": _STEPS, "ftol": 1e-5}
    return unpack(minimize(loss, zeros, jac=True, method="L-BFGS-B", options=options).x)[0]


def _factor(term: Term, masses: Floats, variances: Variances) -> Any:
    """A square root of the prior's covariance, whose columns are orthogonal over the rows."""
    if not term.is_number:
        return sparse.eye_array(len(masses)) * math.sqrt(variances.level)
    ranks = ranks_at(masses)
    lines = [standardized(values, masses) for values in (term.knots, ranks)]
    walk = np.tri(len(ranks), len(ranks) - 1, -1) * np.sqrt(variances.walk * np.diff(ranks))
    factor = np.column_stack([math.sqrt(variances.line) * np.transpose(lines), walk])
    factor -= np.average(factor, axis=0, weights=masses)
    return factor @ np.linalg.eigh(factor.T @ (masses[:, None] * factor))[1][:, 2:]
