"""The files that a command writes: checked before it does any work, and written after."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from vecinos.cli import console
from vecinos.cli.console import Result
from vecinos.cli.options import Matches, Printing, Reading, given
from vecinos.runtime.errors import Argument, InputError, Message
from vecinos.runtime.files import picture_format, refuse_overwriting, refuse_replacing_a_workbook
from vecinos.storage import files
from vecinos.tables import Table, check_destination, limits, open_table
from vecinos.tables.writing import is_workbook
from vecinos.workflow.evaluation.result import Evaluation

_TABLES = ("-o", "--dropped")


def check_outputs(
    output: Printing, inputs: Sequence[str | None], dropped: str | None = None
) -> None:
    """Refuse a path that cannot be written, or that is an input or another output."""
    if inputs.count("-") > 1:
        raise InputError("only one table can come from standard input")
    # A shell may have put a file behind standard input.
    sources = ["/dev/stdin" if path == "-" else path for path in inputs if path is not None]
    wanted = {
        "-o": getattr(output, "table", None),
        "--dropped": dropped,
        "--save": getattr(output, "save", None),
        "--report": getattr(output, "report", None),
        "--figures": getattr(output, "figures", None),
    }
    taken = {"-": "--json"} if output.json else {}
    for option, path in wanted.items():
        if path is None:
            continue
        place = path if path == "-" else os.path.realpath(path)
        if taken.setdefault(place, option) != option:
            where = "standard output" if path == "-" else repr(path)
            raise InputError(f"{taken[place]} and {option} cannot both write to {where}")
        if path != "-":
            _check_file(Path(path), sources)
        elif option not in _TABLES:
            raise InputError(f"{option} needs a file's name, not standard output")
        if option in _TABLES:
            check_destination(path)
        else:
            refuse_replacing_a_workbook(path)
    if (figures := wanted["--figures"]) is not None:
        picture_format(figures)
    elif getattr(output, "plot", None) and wanted["--report"] is None:
        raise InputError("--plot chooses the axes of a report, so it needs --report or --figures")


def check_room(destination: str | None, rows: Table | int) -> None:
    """Refuse a workbook for more rows than it holds."""
    if not (destination and is_workbook(destination)):
        return
    if isinstance(rows, int):
        limits.check_sheet(rows + 1, 0)
    elif rows._grid.cells.height >= limits.SHEET_ROWS:
        check_room(destination, len(open_table(rows)))


def _check_file(path: Path, sources: list[str]) -> None:
    refuse_overwriting(path, sources)
    folder = Path(os.path.realpath(path)).parent
    if path.is_dir():
        cause = "it is a folder"
    elif path.exists() and not path.is_file():
        return  # a pipe or a device
    elif not folder.is_dir():
        cause = "its folder does not exist"
    elif not all(os.access(place, os.W_OK) for place in (folder, path) if place.exists()):
        cause = "permission denied"
    else:
        return
    raise InputError(f"cannot write {str(path)!r}: {cause}")


def check_question(questions: Mapping[str, Any], k: int | None, output: Matches) -> bool:
    """Whether `search` or `recommend` has its one question. It needs none if it saves."""
    *others, last = questions
    asked = sum(value is not None for value in questions.values())
    if asked > 1 or (not asked and output.save is None):
        raise InputError(f"give one of {', '.join(others)} and {last}, or only --save")
    for option, value in ("-k", k), ("-o", output.table):
        if value is not None and not asked:
            console.note(f"{option} has no effect without {', '.join(others)} or {last}")
    return bool(asked)


def check_saved(path: str, settings: Collection[str], reading: Reading | None) -> None:
    """Refuse the settings that would change a saved model, and note those that read no table."""
    for name in settings:
        raise InputError(f"{path!r} is a saved model, so ", Argument(name), " cannot change it")
    for name in given(reading) if reading else ():
        console.note(Message(Argument(name), f" has no effect on the saved model {path!r}"))


def save(model: Any, path: str | None) -> None:
    if path is not None:
        files.save(model.set_params(verbose=False), path)
        console.note(f"saved the model as {path!r}")


def extras(args: Any) -> dict[str, Any]:
    return {name: getattr(args, name, False) for name in ("explain", "probabilities", "ranges")}


def destination(evaluation: Evaluation, args: Any, new: str | None) -> str | None:
    """With no score for NEW, or with columns that were asked for, the table is the result."""
    facts = evaluation._outcome.summary.facts
    path: str | None = args.output.table
    if path is not None or new is None or (args.output.json and "predictions" in facts):
        return path
    if "scored" in facts and not any(extras(args).values()):
        return None
    if args.output.json:
        raise InputError("--json cannot hold a folder's predictions; write them with -o")
    return "-"


def deliver(evaluation: Evaluation, output: Printing, **tables: str | None) -> Result:
    """`tables` says where each kind of rows goes, if anywhere."""
    save(evaluation.model, getattr(output, "save", None))
    refusals = []  # which must not cost the other files
    for rows, path in tables.items():
        try:
            if path is not None:
                evaluation.write(path, rows)
        except InputError as error:
            refusals += ["; ", error.message]
    if (path := getattr(output, "report", None)) is not None:
        evaluation.notes = [type(n)(console.spelt(n.shared())) for n in evaluation.notes]
        evaluation.to_html(path)
    if (path := getattr(output, "figures", None)) is not None:
        evaluation.write_figures(path)
    if refusals:
        raise InputError(*refusals[1:])
    summary = evaluation._outcome.summary
    return Result(summary.facts, summary.blocks, aside="-" in tables.values())
