"""`evaluate` on Dask, for a folder of Parquet files that the workers read.

A sample of the rows goes down the usual path, which decides the columns, the distance and k. The
workers then scale, learn from and answer every row, and only totals come back.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import polars as pl

from vecinos import distributed
from vecinos.distributed import columns, parquet
from vecinos.distributed.parquet import ParquetFolder
from vecinos.distributed.tasks import compute
from vecinos.neighbors.classifier import KNeighborsClassifier
from vecinos.neighbors.confusion import adjusted_rand
from vecinos.runtime.arrays import Array, Ints
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.files import StrPath
from vecinos.runtime.notes import note, warn
from vecinos.tables.values.spellings import folded
from vecinos.tables.wording import count, listing, quote
from vecinos.workflow.checks.extreme_values import warn_of_extreme_values
from vecinos.workflow.checks.leaks import warn_of_leaks
from vecinos.workflow.evaluation.result import Evaluation, OutputRows, Request
from vecinos.workflow.evaluation.scores import Trial, score_classes
from vecinos.workflow.evaluation.summary import Summary
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.initial_centers import encoded_start
from vecinos.workflow.model.options import TableOptions, given
from vecinos.workflow.model.predictions import read_new
from vecinos.workflow.model.specification import checked_seed
from vecinos.workflow.model.training_data import as_array, find_target
from vecinos.workflow.tasks.base import EncodedData, Task
from vecinos.workflow.tasks.cluster import Cluster, distances_to_centers
from vecinos.workflow.tasks.cluster_summary import summarize
from vecinos.workflow.tasks.registry import task_asked, task_for
from vecinos.workflow.tasks.supervised import NEIGHBORS_SAMPLE

_LOCAL_COLUMNS = {"text", "group", "sample_weight", "id", "blank_label", "time"}
_LOCAL_OPTIONS = {"text_model", "select", "false_accept_rate", "false_reject_rate"}
_LOCAL_OUTPUTS = {"explain", "plot", "ranges", "importance", "worked"}
_LOCAL_ONLY = _LOCAL_COLUMNS | _LOCAL_OPTIONS | _LOCAL_OUTPUTS

# A model, the folder that it has answered, and the answers.
_Answered = tuple[FittedModel, ParquetFolder, dict[str, Any]]


@dataclass(frozen=True)
class FolderRows:
    """`OutputRows` that are on the workers."""

    client: Any
    folder: ParquetFolder
    added: Mapping[str, Any]

    def local(self) -> OutputRows:
        self.folder.check_fits_on_the_client()
        with self.client.as_current():
            added = dict(zip(self.added, compute([*self.added.values()]), strict=True))
            return OutputRows(self.folder.take(np.arange(len(self.folder))), added)

    def write(self, path: StrPath) -> None:
        if not parquet.names_a_folder(path):
            return self.local().write(path)
        with self.client.as_current():
            self.folder.write(path, self.added)
        return note(f"wrote {count(len(self.folder), 'row')} to the folder {os.fspath(path)!r}")


def refuse(what: str | Argument) -> NoReturn:
    raise InputError(what, " cannot be distributed, so it does not go with ", Argument("scheduler"))


def evaluate_folder(
    client: Any, options: TableOptions, source: Any, request: Request
) -> tuple[Evaluation, FittedModel]:
    """With no `request.test`, each row is classified by the others, in place of the folds."""
    if not hasattr(client, "as_current"):
        raise InputError(Argument("scheduler"), f" must be a Dask client, not {client!r}")
    if request.has_own_folds:
        refuse(Argument("cv"))
    for name in sorted(_LOCAL_ONLY & (given(options, TableOptions) | given(request)).keys()):
        refuse(Argument(name))
    folder = parquet.open_folder(source)
    evaluation = Evaluation("On Dask", folder.path.name, Summary())
    work = _cluster if task_asked(options) is Cluster else _classify
    with client.as_current():
        model, folder, added = work(evaluation, options, folder, request)
    evaluation.rows.setdefault("all", partial(FolderRows, client, folder, added))
    return evaluation, model


def _warn_of_spellings(target: str, labels: pl.Series) -> None:
    if alike_labels := labels.filter(folded(labels).is_duplicated()).to_list():
        alike = f"column {quote(target)} has classes that differ only by case or punctuation, "
        warn(alike, "which ", Argument("scheduler"), f" keeps apart: {listing(alike_labels, 4)}")


def _sample(folder: ParquetFolder, options: TableOptions, request: Request) -> Ints:
    most = min(NEIGHBORS_SAMPLE, parquet.CELLS_ON_THE_CLIENT // len(folder.names))
    if most >= len(folder):
        return np.arange(len(folder))
    note(f"choosing the features, and any k, on a sample of {most:,} rows")
    seed = request.seed if options.random_state is None else checked_seed(options.random_state)
    return np.sort(np.random.default_rng(seed).choice(len(folder), most, replace=False))


def _configure(folder: ParquetFolder, task: Task) -> tuple[FittedModel, Any]:
    """A model with the whole folder's encoding, whose estimator is local and not yet fitted."""
    sample, schema, distance = task.data, task.data.schema, task.distance
    task.check_size(len(folder))
    if schema.vectors:
        refuse("a column of vectors")
    if schema.categorical:
        numbers = f" takes only numbers as features, not {listing(schema.categorical, 5)}"
        raise InputError(Argument("scheduler"), numbers, see("ignore"))
    if isinstance(weights := distance.arguments.get("feature_weights"), str):
        refuse(Argument("feature_weights", weights))
    columns.complete_features(sample.table, schema)
    warn_of_extreme_values(sample)
    warn_of_leaks(sample.X, sample.y, schema.target)
    encoding, arguments = distance.fit(sample)
    scales = distance.scale and not distance.kind.in_radians
    if (rough := encoding.vectorizer) and scales and len(sample.table) < len(folder):
        target = schema.target if sample.has_classes else None
        whole = columns.rescaled(rough, folder, schema, target, distance.kind.may_center)
        encoding = encoding._replace(vectorizer=whole)
    encoded = EncodedData(sample, encoding.apply(sample.X), encoding, arguments)
    estimator, choice = task.configure(encoded)
    return FittedModel(schema, encoding, estimator, class_values=sample.class_values), choice


def _classify(
    evaluation: Evaluation, options: TableOptions, folder: ParquetFolder, request: Request
) -> _Answered:
    target = find_target(folder.take(np.arange(1)), options.target)
    pairs = columns.count_pairs(folder, target)
    _warn_of_spellings(target, pairs["label"].sort())
    # A row of each class, so that the arguments may name those too rare to be drawn.
    rows = np.union1d(_sample(folder, options, request), pairs["first"].to_numpy())
    task = task_for(options, folder.take(rows), request.seed, on_dask=True, time=False)
    if task.data.groups is not None:
        refuse("keeping a subject's rows together")
    if task.methods or not isinstance(task.estimator, KNeighborsClassifier):
        refuse("selection" if task.methods else f"a {task.kind.__name__}")
    model, choice = _configure(folder, task)
    sizes = dict(pairs.select("label", "rows").iter_rows())
    model = replace(model, class_sizes={name: sizes[name] for name in task.data.class_sizes})
    schema, vectorizer, summary = model.schema, model.encoding.vectorizer, evaluation.summary
    classes, n_rows = np.array([*model.class_sizes]), sum(model.class_sizes.values())
    # A row with no label is given any, and no weight. It is then predicted, but never a neighbour.
    y = columns.labels(folder, target, classes.dtype, str(classes[0]))
    weights = columns.has_label(folder, target) if n_rows < len(folder) else None
    estimator = distributed.KNeighborsClassifier(**model.estimator.get_params())
    estimator.fit(columns.vectors(folder, schema, vectorizer), y, weights)
    model = replace(model, estimator=estimator)
    summary.facts = {"rows": n_rows} | model.facts()

    added: dict[str, Any] = {}
    test, how, scored = request.test, "by leave-one-out", None
    if test is None:
        added["prediction"], scored = estimator.predict(None), target if request.cv else None
    elif isinstance(test, ParquetFolder) or (isinstance(test, str | Path) and Path(test).is_dir()):
        folder = parquet.open_folder(test)
        X, how = columns.vectors(folder, schema, vectorizer), f"in {str(folder.path)!r}"
        added["prediction"], scored = estimator.predict(X), folder.take(np.arange(1)).match(target)
        if request.probabilities:
            shares = estimator.predict_proba(X).T
            added |= {f"probability_{c}": shares[at] for at, c in enumerate(estimator.classes_)}
    else:
        task.answer(evaluation, model, read_new(test, schema), request)
    if scored is not None:
        added["prediction"] = added["prediction"].persist()
        if len(pairs := columns.count_pairs(folder, scored, added["prediction"])):
            truth, predicted, counts = _arrays(pairs)
            summary.extend(score_classes(Trial(truth, predicted, how, counts), model))
    summary.extend(task.describe(model))
    summary.extend(task.listed_errors(choice))
    return model, folder, added


def _cluster(
    evaluation: Evaluation, options: TableOptions, folder: ParquetFolder, request: Request
) -> _Answered:
    if request.test is not None:
        refuse(Argument("test"))
    task = task_for(options, folder.take(_sample(folder, options, request)), request.seed)
    model, choice = _configure(folder, task)
    schema, kmeans = model.schema, model.estimator
    X = columns.vectors(folder, schema, model.encoding.vectorizer)
    changes = {"verbose": task.spec.verbose, "init": encoded_start(kmeans.init, model.encoding)}
    remote = distributed.KMeans(**kmeans.get_params() | changes).fit(X)
    clusters = remote.labels_
    # A plain estimator without the labels is small enough to save or to send.
    vars(kmeans).update(
        vars(remote), labels_=np.empty(0, np.int32), verbose=False, init=kmeans.init
    )
    distances = columns.by_row(partial(distances_to_centers, kmeans), X).persist()

    sizes, means = columns.cluster_means(folder, schema, clusters, kmeans.n_clusters)
    present = np.where(sizes, sizes, np.nan)
    profiles = {name: (means[:, at].tolist(), present) for at, name in enumerate(schema.names)}
    agreement = None
    if schema.target is not None:
        agreement = adjusted_rand(*_arrays(columns.count_pairs(folder, schema.target, clusters)))
    evaluation.summary = summarize(model, choice, sizes, profiles, agreement)
    evaluation.summary.extend(task.listed_errors(choice))
    model = replace(model, radius=float(distances.max()))
    return model, folder, {"cluster": clusters, "distance": distances}


def _arrays(pairs: pl.DataFrame) -> tuple[Array, Array, Ints]:
    return as_array(pairs["label"]), as_array(pairs["answer"]), pairs["rows"].to_numpy()
