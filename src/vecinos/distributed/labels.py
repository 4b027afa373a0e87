"""Class labels on shards: counted there, and then coded by the classes of all shards."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from vecinos.distributed.chunks import aligned, as_rows, refuse
from vecinos.distributed.corpus import ShardedCorpus
from vecinos.distributed.shards import Shard
from vecinos.distributed.tasks import compute, task
from vecinos.neighbors.validation import check_labels, encode_labels
from vecinos.runtime.arrays import Array, Bools, Ints
from vecinos.runtime.errors import InputError


class Classes(NamedTuple):
    labels: Array  # sorted
    sizes: Array  # rows of positive weight
    weights: Array
    first_rows: Ints


def labeled_corpus(
    estimator: Any, X: Any, y: Any, sample_weight: Any = None
) -> tuple[ShardedCorpus, Classes]:
    """Shards that hold their labels as given, and the classes that they hold between them."""
    X, y, sample_weight = aligned(as_rows(estimator, X, True), y=y, sample_weight=sample_weight)
    check_has_targets(y)
    if y.shape[1:] not in ((), (1,)):
        refuse("A y with several columns of classes", "Fit one estimator for each.")
    corpus = ShardedCorpus(estimator, X, y, sample_weight, check_labels)
    filled, starts = corpus.filled.items(), corpus.starts
    parts = compute([task(_count_classes, shard, start=starts[at]) for at, shard in filled])
    listed, sizes, weights, first_rows = map(np.concatenate, zip(*parts, strict=True))
    labels, codes = encode_labels(listed, len(listed))
    firsts = first_rows[np.unique(codes, return_index=True)[1]]
    return corpus, Classes(labels, np.bincount(codes, sizes), np.bincount(codes, weights), firsts)


def check_has_targets(y: Any) -> None:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")


def _count_classes(shard: Shard, start: int) -> Classes:
    labels, firsts, codes = np.unique(shard.targets[:, 0], return_index=True, return_inverse=True)
    weights = shard.weights()
    sizes, totals = np.bincount(codes, weights > 0), np.bincount(codes, weights)
    return Classes(labels, sizes, totals, start + firsts)


def coded(shard: Shard, classes: Array, can_vote: Bools) -> Shard:
    """The shard with positions in `classes` for labels. Only classes that `can_vote` are found."""
    codes = np.searchsorted(classes, shard.targets.ravel().astype(classes.dtype, copy=False))
    targets = codes.astype(np.min_scalar_type(len(classes)))[:, None]
    return replace(shard, targets=targets).hiding(~can_vote[codes] | (shard.weights() == 0))
