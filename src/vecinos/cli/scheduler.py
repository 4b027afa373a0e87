"""`classify` and `cluster` with --scheduler, whose tables may be folders of Parquet files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from vecinos.cli.console import Result
from vecinos.cli.options import given
from vecinos.cli.outputs import check_outputs, deliver, destination
from vecinos.runtime.errors import InputError
from vecinos.tables import ReadOptions
from vecinos.workflow.evaluation.evaluate import evaluate
from vecinos.workflow.model.table_model import TableModel

try:
    from vecinos.distributed.connection import connected
    from vecinos.distributed.parquet import ParquetFolder, check_new_folder, names_a_folder
    from vecinos.workflow.tasks.on_dask import refuse
except ImportError as error:
    raise InputError("--scheduler needs Dask: install the extra 'distributed'") from error


def learn_on_dask(
    model: TableModel, args: Any, train: str, new: str | None, request: dict[str, Any]
) -> Result:
    output, classifies = args.output, model.estimator is None
    unwanted = {"--report": output.report, "--figures": output.figures}
    unwanted |= {"--save": output.save, "--folds": args.folds} if classifies else {}
    unwanted["--new-sheet"] = getattr(args, "new_sheet", None)
    unwanted["--merge-spellings"] = args.reading.merge_spellings
    for option in filter(unwanted.get, unwanted):
        refuse(option)
    options = ReadOptions(**given(args.reading))
    folders = [ParquetFolder(train, options)]
    test: Any = None if new is None else args.reading.table(new)
    if new is not None and Path(new).is_dir():
        folders.append(test := ParquetFolder(new, options))
    answers_a_folder = new is None or len(folders) > 1
    if output.table is not None and names_a_folder(output.table):
        if not answers_a_folder:
            raise InputError("NEW is one file, so -o needs a file's name, such as out.csv")
        check_new_folder(output.table)
        output = replace(output, table=None)
    elif output.table is not None and answers_a_folder:
        folders[-1].check_fits_on_the_client()
    check_outputs(output, [new, *(str(file) for folder in folders for file in folder.files)])

    with connected(args.scheduler) as client:
        evaluation = evaluate(model, folders[0], test=test, scheduler=client, **request)
        return deliver(evaluation, output, all=destination(evaluation, args, new))
