"""A `LearnedModel`'s answers as an `AdjustedExplanation`: a vote, adjustments and a prior."""

import numpy as np

from vecinos.neighbors.explanation import AdjustedExplanation
from vecinos.neighbors.learned.model import Answered, LearnedModel, Threshold
from vecinos.runtime.arrays import Array, Floats

Fields = dict[str, Array]  # of the explanation of one batch


def explain_classes(
    model: LearnedModel, batch: Answered, classes: Array, costs: Floats, threshold: Threshold
) -> Fields:
    scores, codes = batch.probabilities(costs), model.cases.targets[batch.found.rows]
    winners, share, rejected = scores.argmax(axis=1), scores.max(axis=1), threshold.rejects(scores)
    adjustments = model.adjustments(batch.basis, batch.shares, winners, costs)
    return _parts_of(share, model, batch, codes == winners[:, None], adjustments) | {
        "labels": classes[codes],
        "share": share,
        "prediction": threshold.labels(scores),
        "rejected": rejected,
        "reason": np.where(rejected, "min_share", "").astype(object),
        "_scores": scores,
    }


def explain_numbers(
    model: LearnedModel, batch: Answered, y: Floats, scale: float, predicted: Floats
) -> Fields:
    """`scale` is the unit of the model's targets, in the units of `y`."""
    labels, count = y[model.cases.rows[batch.found.rows]], len(predicted)
    adjustments = scale * model.adjustments(batch.basis, batch.shares)
    return _parts_of(predicted, model, batch, labels, adjustments) | {
        "labels": labels,
        "share": np.full(count, np.nan),
        "prediction": predicted,
        "rejected": np.zeros(count, bool),
        "reason": np.full(count, "", object),
        "_scores": np.empty((count, 0)),
    }


def _parts_of(
    answers: Floats, model: LearnedModel, batch: Answered, votes: Array, adjustments: Floats
) -> Fields:
    weights = batch.shares.data.reshape(batch.found.rows.shape)
    vote = (weights * votes).sum(axis=1)
    return {
        "indices": model.cases.rows[batch.found.rows],
        "distances": batch.found.distances,
        "weights": weights,
        "n_voters": np.full(len(weights), weights.shape[1]),
        "vote": vote,
        "adjustments": adjustments,
        "prior": answers - vote - adjustments.sum(axis=1),
    }


def joined(parts: list[Fields]) -> AdjustedExplanation:
    whole = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return AdjustedExplanation(**whole)
