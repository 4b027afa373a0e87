"""`vecinos select`"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from vecinos.cli import console, outputs
from vecinos.cli.commands import Select
from vecinos.cli.console import Grid, Result, percent
from vecinos.cli.examples import Examples, class_sizes, labelled, read
from vecinos.cli.methods import Method, parse_chain
from vecinos.cli.pictures import plot_columns, report_selection
from vecinos.cli.recipe import selecting
from vecinos.cli.space import choose_space
from vecinos.runtime.arrays import Array, Ints
from vecinos.tables import RawTable
from vecinos.tables.wording import count, quote

_USUAL_METHODS = ["wilson", "hart"]
_CLASSES_LISTED = 50
_SUSPECTS_LISTED = 5


class _Fates(NamedTuple):
    """What became of each row of the table."""

    labels: Array  # after any relabelling
    methods: Array  # the one that dropped it, or None
    reasons: Array
    suspects: Ints  # rows that editing dropped or relabelled, each method's worst first


def run(args: Select) -> Result:
    outputs.check_outputs(args.output, [args.file], args.dropped)
    table = read(args.file, args.reading)
    examples = labelled(table, args.columns)
    axes = plot_columns(args.output, examples)
    methods = parse_chain(
        args.method or _USUAL_METHODS, args.selection, examples, args.seed, args.k
    )
    recipe = selecting(choose_space(args.distance, examples), methods, args.seed)
    model, _ = recipe.fit(examples, show=True)

    selectors, kept = model.estimator.selectors_, model.estimator.sample_indices_
    fates = _follow(examples, methods, selectors)
    result = Result(
        {"rows": len(examples)} | model.facts(), aside="-" in (args.output.table, args.dropped)
    )
    result.extend(_sizes(examples, methods, selectors, fates.labels[examples.rows[kept]]))
    result.extend(_suspects(table, examples, fates))
    result.facts["kept_lines"] = table.lines[examples.rows[kept]]

    outputs.save(model, args.output.save)
    if args.output.table is not None:
        _write_kept(examples.take(kept), fates, args.output.table)
    if args.dropped is not None:
        dropped = np.setdiff1d(np.arange(len(table)), examples.rows[kept])
        added = {"dropped_by": fates.methods[dropped], "reason": fates.reasons[dropped]}
        outputs.write(table.take(dropped), args.dropped, added)
    if args.output.report is not None:
        report_selection(args.output.report, result, examples, recipe, model, axes)
    return result


def _follow(examples: Examples, methods: list[Method], selectors: list[Any]) -> _Fates:
    """Each selector numbers the rows that it was given, so follow them along the chain."""
    size, rows = len(examples.table), examples.rows
    labels, by = np.full(size, None, object), np.full(size, None, object)
    reasons = np.full(size, "it has no class", object)
    labels[rows], suspects = examples.y, []
    for method, selector in zip(methods, selectors, strict=True):
        kept = rows[selector.sample_indices_]
        dropped = np.setdiff1d(rows, kept)
        by[dropped], reasons[dropped] = method.name, "the kept rows do without it"
        reasons[rows[getattr(selector, "conflicts_", [])]] = "a row of another class is its twin"
        if hasattr(selector, "suspects_"):
            found = selector.suspects_
            doubted = rows[found["row"]]
            reasons[doubted] = [
                f"{'only ' * (label == own)}{share:.0%} of its neighbours are {label}"
                for own, label, share in zip(
                    labels[doubted], found["label"], found["share"], strict=True
                )
            ]
            marks = getattr(selector, "rejected", None) == "mark"
            labels[doubted] = "rejected" if marks else found["label"]
            suspects += doubted.tolist()
        rows = kept
    return _Fates(labels, by, reasons, np.array([*dict.fromkeys(suspects)], np.int64))


def _sizes(
    examples: Examples, methods: list[Method], selectors: list[Any], labels: Array
) -> Result:
    total, before = len(examples), examples.class_sizes
    after = dict.fromkeys(before, 0) | class_sizes(labels.astype(str))
    steps = [
        f"{len(selector.sample_indices_):,} after {method.name}"
        for method, selector in zip(methods, selectors, strict=True)
    ]
    line = f"Kept {len(labels):,} of {count(total, 'row')} ({percent(len(labels) / total)})"
    rows = [[label, f"{before.get(label, 0):,}", f"{size:,}"] for label, size in after.items()]
    title = "By class" + f" (the first {_CLASSES_LISTED})" * (len(rows) > _CLASSES_LISTED)
    grid = Grid(title, ["class", "rows", "kept"], rows[:_CLASSES_LISTED])
    facts = {"kept_by_class": [after[label] for label in before]}
    return Result(facts, [f"{line}: {', '.join(steps)}", grid])


def _suspects(table: RawTable, examples: Examples, fates: _Fates) -> Result:
    if not len(fates.suspects):
        return Result()
    shown = fates.suspects[:_SUSPECTS_LISTED]
    labels = examples.y[np.searchsorted(examples.rows, shown)]
    rows = [
        [str(line), label, reason]
        for line, label, reason in zip(
            table.lines[shown], labels, fates.reasons[shown], strict=True
        )
    ]
    title = f"Doubtful labels, worst first ({len(shown)} of {len(fates.suspects):,})"
    return Result(blocks=[Grid(title, ["line", "class", "doubt"], rows, labels=3)])


def _write_kept(kept: Examples, fates: _Fates, destination: str) -> None:
    """As typed, but for the labels that a method changed."""
    table, labels = kept.table.take(kept.rows), fates.labels[kept.rows].astype(str)
    if (labels == kept.y).all():
        outputs.write(table, destination)
        return
    target = str(kept.schema.target)
    console.note(f"{count(int((labels != kept.y).sum()), 'label')} changed in {quote(target)}")
    relabelled = replace(table, cells=table.cells.with_columns(pl.Series(target, labels)))
    outputs.write(relabelled, destination)
