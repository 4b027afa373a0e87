"""`TableModel`"""

from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import ClassifierMixin, ClusterMixin, RegressorMixin
from sklearn.utils import ClassifierTags, RegressorTags, Tags

from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.errors import InputError
from vecinos.runtime.notes import collecting
from vecinos.runtime.parameters import parameters
from vecinos.runtime.series import as_series
from vecinos.storage.estimator import atomic, snapshot
from vecinos.storage.fields import Record
from vecinos.tables import RawTable, TableLike, open_table
from vecinos.tables.reading import as_column
from vecinos.tables.wording import count, unique_names
from vecinos.workflow.evaluation.intervals import predict_ranges
from vecinos.workflow.evaluation.result import Evaluation, Request
from vecinos.workflow.evaluation.summary import Summary
from vecinos.workflow.model.explanations import neighbor_table
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.options import TableOptions
from vecinos.workflow.model.predictions import NewRows, against_training, read_new
from vecinos.workflow.table_estimator import TableEstimator
from vecinos.workflow.tasks.classify import Classify
from vecinos.workflow.tasks.registry import task_asked, task_for, task_of_fitted
from vecinos.workflow.tasks.select import compare_methods


@parameters
class TableModel(TableOptions, TableEstimator, kind="table_model"):
    """An estimator that learns from a whole table: what the commands build.

    It chooses the features, and reads new tables as it read the first. By default it learns the
    distance, with `LearnedNeighborsClassifier` or `LearnedNeighborsRegressor`. Any option of the
    distance or the rule gives a classical rule instead, but for `class_weight`, `min_share` and
    `reject_label`. So do documents, vectors, and over 500 features or 100 classes.

    A table is a path, a `Table`, a pandas or Polars frame, a matrix, a dict of
    columns, or a dict or a list of dicts for records; `read_table` takes the arguments for a file
    that is ambiguous. A column is a name or a position from 1. An argument that cannot have any
    effect gets a note or an error.

    Parameters
    ----------
    estimator : estimator, default=None
        None is the task's. Otherwise a classifier or a regressor of ours,
        a `KMeans`, or what `select` takes, for 1-NN on the rows kept. All
        its arguments hold, those at their defaults too, unless a keyword below takes their place.
    task : {"classify", "regress", "select", "cluster"}, default=None
        None is the estimator's. With no estimator, a target of measurements is regressed, and any
        other classified.
    target : column, default=None
        None is the last. For clusters, known classes to leave out and compare with.
    features, ignore, keep : column or list of them
        Use only these, leave these out, and use these though they look like ids or free text.
    categorical : column or list of them
        Columns whose numbers are codes.
    group : column, default=None
        Rows that share its value stay in one fold, and are left out together in learning. None
        is a column that says whom several rows are about, such as a repeating `patient_id`.
    time : column or False, default=None
        As in `evaluate`. A distance is then learnt between stretches of time, not within them.
    sample_weight : column, default=None
    id : column, default=None
        Names the neighbours in explanations, in place of their lines (for a frame, their positions
        from 1). It is no feature.
    blank_label : str, default=None
        The class of the rows whose target is empty, which are otherwise not learnt from.
    text : column, default=None
        Learn from this column of documents alone.
    text_model : str or path, default=None
        Compare their meanings, as `TextIndex` does with a `model`.
    metric, p, metric_params
        A classical rule's is Euclidean on standardised numbers. With categories or gaps it is
        "hvdm" for classes and "heom" for a number.
    feature_weights : "mutual_info", "levels", a number for each feature, or a dict by name
    scale : bool, default=True
        False uses the numbers as they are, and makes every default distance Euclidean.
    n_neighbors : int, "sqrt", "loo" or candidates, default=None
        None is a classical rule's best of 1 to 50, or 1 after `select`. Where `estimator` is a
        selection, this is the selectors' own.
    include_ties : bool, default=None
        None is True, except in the 1-NN of a selection.
    weights, tie_break, class_weight, min_votes, min_margin, min_share, max_distance, reject_label
        As in `KNeighborsClassifier`. A distance is between encoded rows, after any scaling.
    rule, prototype : str, default=None
        A rule of `KNeighborsClassifier`, or "minimum_distance", which takes a `prototype`.
    false_accept_rate, false_reject_rate : float, default=None
        Choose `max_distance` as `choose_max_distance` does.
    select : selector, name, or list of them, default=None
        Learn from the rows that these keep in turn. A name may have arguments: "wilson:k=5".
    protect, shuffle
        For every selector that takes them.
    n_clusters : int, "auto" or candidates, default=None
        None and "auto" are the best by silhouette.
    init, n_init, max_iter, tol, refine
        As in `KMeans`, but that starting centres are in the table's own units, and may be a frame.
    random_state : int, default=None
        None is the estimator's seed, or else 0.
    n_jobs : int, default=None
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    estimator_ : estimator
        Fitted on the encoded rows, with the classes as text.
    features_ : list of str
    classes_ : ndarray
        In ascending order, and in the type of the table's column. A text file's are text.
    notes_ : list of str
        What was read and decided, and any warnings.

    Examples
    --------
    >>> import polars as pl
    >>> from vecinos import TableModel
    >>> pets = pl.DataFrame({"kg": [3, 4, 5, 20, 24], "coat": [*"sslls"], "barks": [0, 0, 0, 1, 1]})
    >>> model = TableModel(target="barks").fit(pets)
    >>> model.predict(pl.DataFrame({"coat": ["s"], "kg": [22]})).tolist()
    [1]
    >>> model.features_
    ['kg', 'coat']
    """

    _plain = ClassifierMixin, RegressorMixin, ClusterMixin
    _not_plain = "which predicts nothing"

    @atomic
    def fit(self, table: TableLike, y: Any = None) -> Self:
        """Learn from the rows that have a target, in the table or in `y`. Clusters take all."""
        with collecting() as notes:
            opened, changes = open_table(table), dict[str, Any]()
            if y is not None:
                cells = _as_target(y, opened)
                changes["target"] = _name_for(cells, self.target, opened)
                opened = opened.with_column(changes["target"], cells)
            self._content, self.notes_ = task_for(self, opened, **changes).fit()[0], notes
        return self

    @snapshot
    def predict(self, table: TableLike) -> Array:
        """Each row's class, number or cluster. Columns are matched by name."""
        return self._typed(next(iter(self._columns(table).values())))

    @snapshot
    def predict_proba(self, table: TableLike) -> Floats:
        """Each row's probabilities, with a column for each of `classes_`."""
        model = self._fitted()
        Request(probabilities=True).check(model.estimator)
        return model.predict_proba(self._read(table).X, self.verbose)[:, self._class_order()]

    @snapshot
    def explain(self, table: TableLike) -> pl.DataFrame:
        """Each row's `prediction`, and its `neighbours` by `id` or by their lines in training.

        A classifier adds the winner's `support`, and `rejected_by` if it has a threshold. A learned
        model adds the neighbours' `vote`, an `adjustment_` for each feature, and `prior`. Those add
        up to the predicted number, or to `support`.
        """
        columns = self._columns(table, explain=True)
        columns["prediction"] = self._typed(columns["prediction"])
        return pl.DataFrame([*map(as_series, columns, columns.values())])

    @snapshot
    def neighbors(self, table: TableLike) -> pl.DataFrame:
        """A row for each row of the table and each of its neighbours, nearest first.

        Returns
        -------
        neighbors : polars.DataFrame
            `query` and `index`, the positions from 0 in this table and in the training table;
            `rank` from 1, any `id`, `distance` and `share` of the vote; and the neighbour's target
            and features. Then, repeated for each of a query's neighbours, the columns of `explain`
            that hold numbers, after the `prediction`.
        """
        return neighbor_table(self._fitted(), self._read(table).X, self._typed)

    @snapshot
    def predict_interval(self, table: TableLike) -> pl.DataFrame:
        """The `low` and `high` ends of ranges that hold about nine true values in ten."""
        Request(ranges=True).check(self.estimator_)
        return pl.DataFrame(predict_ranges(self._fitted(), self._read(table).X))

    @snapshot
    def score(self, table: TableLike, y: Any = None) -> float:
        """The accuracy, or R², on the rows that have a target, in the table or in `y`."""
        model = self._fitted()
        if y is not None and (target := model.schema.target) is not None:
            table = open_table(table, model.schema)
            table = table.with_column(table.match(target) or target, _as_target(y, table))
        facts = self._apply(Request(test=table, scores_all=True)).summary.facts
        if "scored" not in facts:
            raise InputError("a score needs a model with a target, and a table with that column")
        return float(facts["accuracy" if "accuracy" in facts else "r2"])

    def compare(self, table: TableLike, methods: Any = None, *, cv: int = 10) -> Evaluation:
        """Cross-validate 1-NN on the rows that each method keeps, under this model's distance.

        Parameters
        ----------
        table : path, Table, or pandas or Polars frame
        methods : list, or dict from names, default=None
            Each is what `select` takes, but in a list's text a comma separates alternatives, as in
            "drop3,wilson+hart". None is nine common ones. `n_neighbors` is their own.
        cv : int, default=10

        Returns
        -------
        evaluation
            As from `evaluate`, with `methods` in its `to_dict()`, and no model or predictions.
        """
        with collecting(warnings_too=True) as notes:
            evaluation = compare_methods(self, open_table(table), methods, cv)
        return evaluation._with_notes(notes)

    @property
    def estimator_(self) -> Any:
        return self._fitted().estimator

    @property
    def features_(self) -> list[str]:
        return self._fitted().schema.names

    @property
    def classes_(self) -> Array:
        return self._typed(self.estimator_.classes_, rejects=False)[self._class_order()]

    def __sklearn_tags__(self) -> Tags:
        """Until a target shows otherwise it is a classifier, whose folds are stratified."""
        tags = super().__sklearn_tags__()
        task = task_of_fitted(self._content) if hasattr(self, "notes_") else task_asked(self)
        tags.estimator_type = (task or Classify).estimator_type
        tags.classifier_tags = ClassifierTags() if tags.estimator_type == "classifier" else None
        tags.regressor_tags = RegressorTags() if tags.estimator_type == "regressor" else None
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _fitted(self) -> FittedModel:
        model: FittedModel = super()._fitted()
        return model

    def _read(self, table: TableLike) -> NewRows:
        model = self._fitted()
        return against_training(read_new(table, model.schema), model)

    def _columns(self, table: TableLike, explain: bool = False) -> dict[str, Array]:
        model, request = self._fitted(), Request(explain=explain, verbose=self.verbose)
        request.check(model.voter)
        return task_of_fitted(model).predict(model, self._read(table), request)

    def _apply(self, request: Request) -> Evaluation:
        model = self._fitted()
        return task_of_fitted(model).apply(model, request._replace(verbose=self.verbose))

    def _typed(self, labels: Array, rejects: bool = True) -> Array:
        given = (value for name, value in self.get_params().items() if "reject_label" in name)
        reject_label = next((label for label in given if label is not None), None)
        return self._fitted().typed(labels, rejects and self._content.may_reject, reject_label)

    def _class_order(self) -> Array:
        """The estimator sorts its classes as text, and so puts 10 before 2."""
        classes = self._typed(self.estimator_.classes_, rejects=False)
        return np.arange(len(classes)) if classes.dtype == object else np.argsort(classes)

    def _summary(self) -> Summary:
        return task_of_fitted(self._content).describe(self._content)

    @staticmethod
    def _described(estimator: Any, description: Record) -> FittedModel:
        if not description:
            raise InputError(
                f"it holds a bare {type(estimator).__name__}, and does not say how to read a "
                "table; open it with vecinos.load, or save a TableModel"
            )
        return FittedModel.described(estimator, description)


def _as_target(y: Any, table: RawTable) -> pl.Series:
    cells = as_column(np.ravel(y) if np.shape(y)[1:] == (1,) else y)
    if len(cells) != len(table):
        has = f"y has {count(len(cells), 'value')}, but {table.source} has"
        raise InputError(f"{has} {count(len(table), 'row')}")
    return cells.alias(str(getattr(y, "name", None) or "y"))


def _name_for(y: pl.Series, target: Any, table: RawTable) -> str:
    """The column that `y` was taken from must not stay as a feature, but its namesake must."""
    if target is not None:
        return (table.match(target) or target) if isinstance(target, str) else table.find(target)
    if y.name in table.names and table.cells[y.name].to_list() == y.to_list():
        return y.name
    return unique_names([*table.names, y.name])[-1]
