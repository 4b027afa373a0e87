"""The folds of a cross-validation."""

import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import note, warn
from vecinos.runtime.progress import progress
from vecinos.tables.wording import count, listing, quote
from vecinos.workflow.checks.copies import copy_groups, merged_groups
from vecinos.workflow.model.training_data import TrainingData

Fold = tuple[Ints, Ints]  # positions to learn from, and positions to test on

USUAL_FOLDS = 10
_MOST_STRATA = 2000  # scikit-learn stratifies by a Python loop over the classes, or the groups


def make_folds(data: TrainingData, cv: Any, seed: int) -> list[Fold]:
    """Folds in which no row is tested on a model of its copies, its group or its future.

    Shuffled ones keep the classes' shares as far as they can.
    """
    if hasattr(cv, "get_n_splits"):
        return _split(data, cv)
    if not isinstance(cv, int | np.integer):
        takes = " takes a number of folds or a splitter of scikit-learn, not "
        raise InputError(Argument("cv"), f"{takes}{cv!r}")
    if data.times is not None:
        return _later_rows(data, data.times, int(cv))
    groups = _kept_together(data)
    units, unit = (len(data), "row") if groups is None else (len(np.unique(groups)), "group")
    n_folds = min(USUAL_FOLDS, units) if cv == USUAL_FOLDS else int(cv)
    if not 2 <= n_folds <= units:
        has = f"{data.table.source} has {count(units, unit)} to learn from"
        need = f"from 2 folds to one for each {unit}"
        raise InputError(f"cross-validation needs {need}, and {has}", see("cv"))
    stratified = (
        data.has_classes
        and _check_classes(data) >= n_folds
        and len(data.class_sizes) <= _MOST_STRATA
    )
    if groups is None:
        splitter = StratifiedKFold if stratified else KFold
    else:
        splitter = StratifiedGroupKFold if stratified and units <= _MOST_STRATA else GroupKFold
    with warnings.catch_warnings():
        # A class smaller than the number of folds is merely absent from some of them.
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        split = splitter(n_folds, shuffle=True, random_state=seed).split(data.rows, data.y, groups)
        return [(train, test) for train, test in split if len(train) and len(test)]


def _kept_together(data: TrainingData) -> Ints | None:
    copies = copy_groups(data) if data.copies is None else data.copies
    if not (n_copies := len(data) - len(np.unique(copies))):
        return data.groups
    repeat = f"earlier rows are repeated, exactly or nearly, in {count(n_copies, 'row')}"
    note(f"{repeat} of {len(data):,}; copies stay in one fold")
    return copies if data.groups is None else merged_groups(copies, data.groups)


def _later_rows(data: TrainingData, times: Floats, n_folds: int) -> list[Fold]:
    """The later half of the rows, in stretches that each learn from all that came before."""
    if n_folds < 1:
        raise InputError("cross-validation needs a fold or more", see("cv"))
    shares = np.linspace(0.5, 1, n_folds, endpoint=False)
    starts, folds = np.unique(np.quantile(times, shares, method="higher")), []
    for start, stop in pairwise([*starts, np.inf]):
        is_earlier, is_tested = times < start, (start <= times) & (times < stop)
        if data.groups is not None:
            is_earlier &= ~np.isin(data.groups, data.groups[is_tested])
        if is_earlier.any():
            folds.append((np.flatnonzero(is_earlier), np.flatnonzero(is_tested)))
    if not folds:
        other = "" if data.groups is None else " of another group"
        raise InputError(f"no row has an earlier one{other} to learn from", see("time"))
    return folds


def _split(data: TrainingData, splitter: Any) -> list[Fold]:
    try:
        folds = [*splitter.split(data.rows, data.y, data.groups)]
    except ValueError as error:
        advice = see("group") if "groups" in str(error) else ""
        raise InputError(Argument("cv"), f" cannot split these rows: {error}", advice) from None
    # Splits that were made beforehand count the rows with no target too.
    if any(max(part, default=0) >= len(data) for fold in folds for part in fold):
        positions = (np.flatnonzero(np.isin(data.rows, part)) for fold in folds for part in fold)
        folds = [*zip(positions, positions, strict=True)]
    if not (folds := [(train, test) for train, test in folds if len(train) and len(test)]):
        raise InputError(Argument("cv"), " gives no rows to test")
    return folds


def tested_by(folds: list[Fold]) -> Ints:
    """The positions that the folds test, in their order. A splitter may skip or repeat some."""
    return np.concatenate([np.empty(0, np.int64), *(test for _, test in folds)])


def first_folds(folds: list[Fold], n_rows: int) -> list[Fold]:
    """As many as it takes to test so many rows."""
    return folds[: 1 + np.searchsorted(np.cumsum([len(test) for _, test in folds]), n_rows)]


def describe_folds(folds: list[Fold], data: TrainingData) -> str:
    how, (train, test) = "" if data.groups is None else " by group", folds[0]
    if data.times is not None and data.times[train].max() < data.times[test].min():
        how += " on later rows"
    return f"{len(folds):,}-fold cross-validation{how}"


def each_fold(
    data: TrainingData, folds: list[Fold], verbose: bool
) -> Iterator[tuple[TrainingData, TrainingData]]:
    with progress("Cross-validating", len(folds), verbose) as advance:
        for train, test in folds:
            yield data.take(train), data.take(test)
            advance(1)


def _check_classes(data: TrainingData) -> int:
    """The size of the largest class, once it is clear that the classes can be tested."""
    sizes = data.class_sizes
    alone = [label for label, size in sizes.items() if size == 1]
    if len(alone) == len(sizes):
        own = f"every row has its own value of {quote(data.schema.target)}"
        raise InputError(f"{own}, so none can be predicted from the others", see("target"))
    if alone:
        warn(f"a class with a single row is always missed when tested: {listing(alone, 5)}")
    if data.groups is not None:
        pairs = pl.DataFrame({"label": data.y, "group": data.groups}).unique()
        labels = pairs.get_column("label")
        if confined := sorted({*labels.filter(labels.is_unique())} - {*alone}):
            warn(f"a class in a single group is always missed when tested: {listing(confined, 5)}")
    return max(sizes.values())
