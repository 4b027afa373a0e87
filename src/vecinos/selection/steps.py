"""One fit of a chain of selectors, pass by pass."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from vecinos.neighbors.vote import NO_CLASS
from vecinos.runtime.arrays import Array, Ints
from vecinos.runtime.forks import check_polars_works
from vecinos.runtime.recording import check_worked_size
from vecinos.runtime.series import as_series
from vecinos.selection.base import Selector
from vecinos.selection.evidence import NOBODY, Evidence, Ranking, neighbors_in
from vecinos.selection.training import Pass, TrainingSet

MOST_ROWS = 2000  # every pair of them is measured and ranked

Log = list[tuple[TrainingSet, Pass]]


def steps_frame(selectors: Sequence[Selector], n_rows: int) -> pl.DataFrame:
    """What `trace` gives, from selectors that were fitted in turn while recording."""
    check_polars_works()
    logs = [selector._take_passes() for selector in selectors]
    check_worked_size(sum(3 * n_rows * min(done.k, n_rows) for _, log in logs for _, done in log))
    given, steps = np.arange(n_rows), list[pl.DataFrame]()
    for selector, (whole, log) in zip(selectors, logs, strict=True):
        steps += _steps_of(selector, whole, log, given, n_rows)
        given = given[selector.sample_indices_]
    numbered = (step.with_columns(step=pl.lit(at, pl.Int64)) for at, step in enumerate(steps, 1))
    frame = pl.concat(numbered, how="diagonal_relaxed")
    last = ["action", "kept"]
    # A row that an earlier selector dropped keeps the label that it had then.
    frame = frame.with_columns(pl.col("label").forward_fill().over("row"))
    return frame.select("step", pl.exclude("step", *last), *last)


def one_pass(selector: Selector, n_rows: int, step: int) -> tuple[pl.DataFrame, int]:
    """A recorded step, or else the last, without its neighbours; and the number of steps."""
    whole, log = selector._take_passes()
    outcome = _outcome(selector, whole, log, min(step, len(log)) - 1, np.arange(n_rows), n_rows)
    return outcome, len(log)


def _steps_of(
    selector: Selector, whole: TrainingSet, log: Log, given: Ints, n_rows: int
) -> Iterator[pl.DataFrame]:
    """`given` has the position in X of each row that the selector was given."""
    classes, ranking = as_series("label", selector.output_classes()), None
    for at, (training, done) in enumerate(log):
        rows = given[training.origins]
        if ranking is None or ranking.training is not training:
            ranking = Ranking(training, done.enemies_first) if len(training) else None
        judged = _judgments(done, ranking, rows, classes)
        details = pl.DataFrame({"row": rows, **done.columns})
        details = details.filter(done.before | training.mask(done.judged))
        step = _outcome(selector, whole, log, at, given, n_rows)
        yield step.join(judged, "row", "left").join(details, "row", "left").sort("row")


def _outcome(
    selector: Selector, whole: TrainingSet, log: Log, at: int, given: Ints, n_rows: int
) -> pl.DataFrame:
    """What a pass did with each row."""
    training, done = log[at]
    rows, labels = given[training.origins], np.full(n_rows, NO_CLASS)
    labels[given] = whole.labels
    labels[rows] = training.labels if done.labels is None else done.labels
    actions = np.full(n_rows, "", object)
    if not at:
        actions[given[getattr(selector, "conflicts_", [])]] = "set aside"
    actions[rows] = _actions(training, done)
    columns = {
        "row": np.arange(n_rows),
        "stage": done.stage,
        "label": _named(as_series("label", selector.output_classes()), labels),
        "action": as_series("", actions),
        "kept": np.isin(np.arange(n_rows), rows[done.after]),
    }
    return pl.DataFrame(columns)


def _actions(training: TrainingSet, done: Pass) -> Array:
    relabeled = done.labels is not None and done.labels != training.labels
    added, dropped = done.after & ~done.before, done.before & ~done.after
    if done.judges is not None:  # IB3 may drop a row in the pass that stored it
        dropped |= (done.columns["trials"] > 0) & ~done.after
    return np.select([dropped, added, relabeled], ["dropped", "added", "relabeled"], "")


def _judgments(done: Pass, ranking: Ranking | None, rows: Ints, classes: pl.Series) -> pl.DataFrame:
    """A row for each that the pass judged. `rows` has the position in X of each that it saw."""
    judged, lists, evidence = done.judged, np.empty((0, 1), np.int64), Evidence()
    distances, labels, predicted = lists.astype(np.float64), lists, judged
    if ranking is not None and len(judged):
        lists = neighbors_in(done, ranking)
        distances = ranking.distances[judged[:, None], lists]
        labels = ranking.training.labels[lists]
        predicted = ranking.elect(judged, lists)
        evidence = done.evidence(done, ranking) if done.evidence else {}
    is_filled = lists != NOBODY
    sizes = is_filled.sum(axis=1)
    columns: dict[str, Any] = {
        "row": rows[judged],
        "turn": np.arange(1, len(judged) + 1),
        "neighbors": _lists(pl.Series(rows[lists[is_filled]]), sizes),
        "distances": _lists(pl.Series(distances[is_filled]), sizes),
        "neighbor_labels": _lists(classes.gather(labels[is_filled]), sizes),
        "predicted": _named(classes, predicted),
    }
    for name, each in evidence.items():
        if isinstance(each, list):
            named = pl.Series(rows[np.concatenate(each)])
            columns[name] = _lists(named, np.array([*map(len, each)]))
        else:
            columns[name] = each
    return pl.DataFrame(columns)


def _lists(items: pl.Series, sizes: Ints) -> pl.Series:
    """Consecutive items, as lists of these sizes."""
    lists = np.arange(len(sizes))
    # Each list starts with a null, so that an empty one makes a group too.
    owners, padded = np.append(lists, lists.repeat(sizes)), items.clear(len(sizes)).append(items)
    groups = pl.DataFrame({"list": owners, "item": padded}).group_by("list", maintain_order=True)
    return groups.agg("item")["item"].list.slice(1)


def _named(classes: pl.Series, codes: Ints) -> pl.Series:
    return classes.gather(pl.Series(codes).replace(NO_CLASS, None))
