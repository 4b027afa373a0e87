"""`classify` and `cluster` with --scheduler, whose tables may be folders of Parquet files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from vecinos.cli.commands import ClassifyArgs
from vecinos.cli.options import ReadingFlags, keywords
from vecinos.cli.outputs import check_outputs, deliver, destination
from vecinos.runtime.errors import Argument, InputError
from vecinos.tables import ReadOptions
from vecinos.workflow.evaluation.evaluate import evaluate
from vecinos.workflow.evaluation.result import Evaluation
from vecinos.workflow.model.table_model import TableModel

try:
    from vecinos.distributed.connection import connected
    from vecinos.distributed.parquet import ParquetFolder, check_new_folder, names_a_folder
    from vecinos.workflow.tasks.on_dask import refuse
except ImportError as error:
    raise InputError("--scheduler needs Dask: install the extra 'distributed'") from error


def learn_on_dask(
    model: TableModel, args: Any, new: str | None, request: dict[str, Any]
) -> Evaluation:
    unwanted = ["report", "figures", "new_sheet", "merge_spellings"]
    if isinstance(args, ClassifyArgs):
        unwanted += ["save", "cv"]
    for name in unwanted:
        if getattr(args, name, None):
            refuse(Argument(name))
    options = ReadOptions(**keywords(args, ReadingFlags))
    folders = [ParquetFolder(args.file, options)]
    test: Any = None if new is None else args.read(new)
    if new is not None and Path(new).is_dir():
        folders.append(test := ParquetFolder(new, options))
    answers_a_folder, files = new is None or len(folders) > 1, args
    if args.output is not None and names_a_folder(args.output):
        if not answers_a_folder:
            raise InputError("NEW is one file, so -o needs a file's name, such as out.csv")
        check_new_folder(args.output)
        files = replace(args, output=None)
    elif args.output is not None and answers_a_folder:
        folders[-1].check_fits_on_the_client()
    check_outputs(files, new, *(str(file) for folder in folders for file in folder.files))

    with connected(args.scheduler) as client:
        evaluation = evaluate(model, folders[0], test=test, **request | {"scheduler": client})
        return deliver(evaluation, args, all=destination(evaluation, args, new))
