"""The files that a command writes: checked before it does any work, and written after."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from vecinos.cli import console
from vecinos.cli.options import Asking, ReadingFlags, keywords
from vecinos.runtime.errors import Argument, InputError, Message
from vecinos.runtime.files import picture_format, refuse_overwriting, refuse_replacing_a_workbook
from vecinos.storage import files
from vecinos.tables import check_destination
from vecinos.tables.writing import check_workbook
from vecinos.workflow.evaluation.result import Evaluation

_OUTPUTS = "output", "dropped", "save", "report", "figures", "workbook"
_TABLES = ("-o", "--dropped")


def check_outputs(args: Any, *inputs: str | None) -> None:
    """Refuse a path that cannot be written, or that is an input or another output."""
    if inputs.count("-") > 1:
        raise InputError("only one table can come from standard input")
    # A shell may have put a file behind standard input.
    sources = ["/dev/stdin" if path == "-" else path for path in inputs if path is not None]
    taken = {"-": "--json"} if args.json else {}
    for name in _OUTPUTS:
        if (path := getattr(args, name, None)) is None:
            continue
        option = "-o" if name == "output" else f"--{name}"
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
        elif option == "--workbook":
            check_workbook(path)
        else:
            refuse_replacing_a_workbook(path)
    if getattr(args, "figures", None) is not None:
        picture_format(args.figures)
    elif getattr(args, "plot", None) and args.report is None:
        raise InputError("--plot chooses the axes of a report, so it needs --report or --figures")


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


def check_question(questions: Mapping[str, Any], args: Asking) -> bool:
    """Whether `search` or `recommend` has its one question. It needs none if it saves."""
    *others, last = questions
    asked = sum(value is not None for value in questions.values())
    if asked > 1 or (not asked and args.save is None):
        raise InputError(f"give one of {', '.join(others)} and {last}, or only --save")
    for option, value in ("-k", args.n), ("-o", args.output):
        if value is not None and not asked:
            console.note(f"{option} has no effect without {', '.join(others)} or {last}")
    return bool(asked)


def check_saved(path: str, settings: Collection[str], reading: ReadingFlags | None) -> None:
    """Refuse the settings that would change a saved model, and note those that read no table."""
    for name in settings:
        raise InputError(f"{path!r} is a saved model, so ", Argument(name), " cannot change it")
    for name in keywords(reading, ReadingFlags) if reading else ():
        console.note(Message(Argument(name), f" has no effect on the saved model {path!r}"))


def save(model: Any, path: str | None) -> None:
    if path is not None:
        files.save(model.set_params(verbose=False), path)
        console.note(f"saved the model as {path!r}")


def destination(evaluation: Evaluation, args: Any, new: str | None) -> str | None:
    """With no score for NEW, or with columns that were asked for, the table is the result."""
    facts = evaluation.summary.facts
    path: str | None = args.output
    if path is not None or new is None or (args.json and "predictions" in facts):
        return path
    adds_columns = any(getattr(args, name, 0) for name in ("explain", "probabilities", "ranges"))
    if ("scored" in facts or getattr(args, "worked", False)) and not adds_columns:
        return None
    if args.json:
        raise InputError("--json cannot hold a folder's predictions; write them with -o")
    return "-"


def deliver(evaluation: Evaluation, args: Any, **tables: str | None) -> Evaluation:
    """`tables` says where each kind of rows goes, if anywhere."""
    save(evaluation.model, getattr(args, "save", None))
    refusals = []  # which must not cost the other files
    for rows, path in tables.items():
        try:
            if path is not None:
                evaluation.write(path, rows)
                console.wrote(path)
        except InputError as error:
            refusals += ["; ", error.message]
    if (path := getattr(args, "report", None)) is not None:
        evaluation.notes = [type(n)(console.spelt(n.shared())) for n in evaluation.notes]
        evaluation.to_html(path)
    if (path := getattr(args, "figures", None)) is not None:
        evaluation.write_figures(path)
    if (path := getattr(args, "workbook", None)) is not None:
        evaluation.write_worked(path)
    if getattr(args, "worked", False):
        evaluation.summary.extend(evaluation.worked_summary())
    if refusals:
        raise InputError(*refusals[1:])
    return evaluation
