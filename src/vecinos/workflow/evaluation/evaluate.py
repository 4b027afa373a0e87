"""`evaluate`"""

from typing import Any

from sklearn.base import clone

from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import collecting
from vecinos.tables import TableLike, open_table
from vecinos.workflow.evaluation.result import Evaluation, Request
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.specification import checked_seed
from vecinos.workflow.model.table_model import TableModel
from vecinos.workflow.tasks.registry import task_for


def evaluate(
    model: Any,
    table: TableLike,
    *,
    cv: Any = 10,
    test: TableLike = None,
    time: Any = None,
    random_state: int = 0,
    explain: bool = False,
    probabilities: bool = False,
    ranges: bool = False,
    importance: bool = False,
    worked: bool = False,
    plot: Any = None,
    scheduler: Any = None,
) -> Evaluation:
    """Fit a copy of a model on a table, test it, and say what was found, as the commands do.

    In a cross-validation, everything that `fit` learns is learnt again inside each training fold:
    scaling, the distance's statistics, feature weights, k, thresholds and selection. Clusters are
    described, not cross-validated.

    Parameters
    ----------
    model : TableModel
        It is left as it is. Anything else is taken as the `estimator` of a `TableModel`.
    table : path, Table, or pandas or Polars frame
        The rows to learn from. None takes a fitted model as it is, and needs `test`.
    cv : int, splitter or None, default=10
        The number of folds. They keep copies and groups whole, and the classes' shares. Fewer than
        10 rows get a fold each. 0 or None tests nothing. A splitter of scikit-learn gives its own
        folds, and is given the `group` column as its groups.
    test : path, Table, or pandas or Polars frame, default=None
        Rows to predict, and to score if they have labels, in place of the cross-validation. If
        they have none, folds are tested until they add up to 2,000 rows. Rows that are in `table`
        too do not count in the score.
    time : column or False, default=None
        Test the later half of the rows, each stretch on a model of the rows before it. None does so
        where the rows follow a column of dates, and False never.
    random_state : int, default=0
        Seeds the folds, and a model that has no seed of its own.
    explain, probabilities : bool, default=False
        Put the columns of `TableModel.explain`, or one for each class, beside `test`'s predictions.
    ranges : bool, default=False
        Put `low` and `high` beside each prediction of a number, and measure how often they hold.
    importance : bool, default=False
        Measure what the score loses when each column is shuffled. A report does so anyway.
    worked : bool, default=False
        Keep the `worked` tables: the steps of a clustering or a selection, and a classical rule's
        votes on `test`.
    plot : two columns, default=None
        The axes of the report's maps. None is the first two principal components.
    scheduler : dask.distributed.Client, default=None
        Classify or cluster on its workers. `table` is then a folder of numeric Parquet files, and
        `test` may be one. With no `test`, each row is classified by the others.

    Returns
    -------
    evaluation
        With `to_dict()`, `predictions`, `to_frame()`, `write(path)`, `to_html(path)`,
        `write_figures(path)`, `notes` and the fitted `model`. It prints as the command does, and
        shows itself in a notebook.

    Examples
    --------
    >>> import polars as pl
    >>> from vecinos import TableModel, evaluate
    >>> sizes = pl.DataFrame({"kg": [2, 3, 4, 5, 20, 24, 27, 31], "pet": ["cat"] * 4 + ["dog"] * 4})
    >>> evaluation = evaluate(TableModel(target="pet"), sizes, cv=4)
    >>> evaluation.to_dict()["confusion"]
    [[4, 0], [0, 4]]
    >>> evaluation.model.predict(pl.DataFrame({"kg": [25]})).tolist()
    ['dog']
    """
    model = model if isinstance(model, TableModel) else TableModel(model)
    if time is not None and table is not None:
        model = clone(model).set_params(time=time)
    seed = checked_seed(random_state)
    request = Request(
        cv, test, seed, explain, probabilities, plot, bool(ranges), importance, worked
    )
    if test is None and (explain or probabilities):
        extra = Argument("explain" if explain else "probabilities")
        raise InputError(extra, " needs ", Argument("test"), ", a table to predict")
    if test is not None and request.has_own_folds:
        alone = " is for testing on the training table alone, so it does not go with "
        raise InputError(Argument("cv"), alone, Argument("test"))
    if (importance or worked) and table is None:
        extra = Argument("importance" if importance else "worked")
        raise InputError(extra, " needs the table to learn from")
    if table is None and (test is None or plot is not None or scheduler is not None):
        raise InputError("with no table to learn from, give test, and no plot or scheduler")
    evaluation: Evaluation
    with collecting(warnings_too=True) as notes:
        if table is None:
            evaluation = model._apply(request)
        else:
            evaluation, fitted = _learn(model, table, request, scheduler)
            model = clone(model)._adopt(fitted, notes)
    evaluation.model = model
    return evaluation._with_notes(notes)


def _learn(
    model: TableModel, table: TableLike, request: Request, scheduler: Any
) -> tuple[Evaluation, FittedModel]:
    if scheduler is None:
        task = task_for(model, open_table(table), request.seed)
        request.check(task.estimator)
        return task.evaluate(request._replace(verbose=task.spec.verbose))
    from vecinos.workflow.tasks.on_dask import evaluate_folder

    return evaluate_folder(scheduler, model, table, request)
