"""Grouping rows by k-means."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

import vecinos
from vecinos.cluster.kmeans import KMeans
from vecinos.cluster.steps import MOST_ROWS
from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import note, warn
from vecinos.runtime.recording import check_worked_size, recording
from vecinos.tables.layout.header import LABEL_NAMES
from vecinos.tables.raw_table import RawTable
from vecinos.tables.wording import count, quote
from vecinos.workflow.evaluation.result import Evaluation, OutputRows, Request, source_of
from vecinos.workflow.evaluation.summary import Summary, number
from vecinos.workflow.model.distances import TableDistance, TextDistance, choose_distance
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.initial_centers import checked_centers, encoded_start, gives_centers
from vecinos.workflow.model.predictions import NewRows, describe_rows, read_new
from vecinos.workflow.model.privacy import shown_columns
from vecinos.workflow.model.training_data import TrainingData, find_all, one_of, unlabeled
from vecinos.workflow.model.worked import clustering_tables, note_scaling
from vecinos.workflow.tasks.base import EncodedData, Task, checked_counts, table_by_k
from vecinos.workflow.tasks.cluster_summary import describe_clustering
from vecinos.workflow.tasks.figures import Maps

# Choosing the number of clusters takes a fit for each candidate, and by default there are 49.
CLUSTERS_SAMPLE, _DEFAULT_SAMPLE = 100_000, 10_000
_FAR = 1.5  # times the distance of the farthest training row
_DISTANCES_AT_ONCE = 1 << 22
_NOT_FOR_CLUSTERS = {"group", "sample_weight", "id", "blank_label", "time"}
_NOT_FOR_CLUSTERS |= {"p", "metric_params", "feature_weights"}


class Cluster(Task):
    name = "cluster"
    estimator_type = "clusterer"
    estimators = (KMeans,)
    count_name = "n_clusters"

    def _training_data(self, table: RawTable) -> TrainingData:
        columns, weight = self.spec.options, table.declared_weight
        if weight is not None and weight not in find_all(table, columns.ignore):
            unused = f"{table.source} gives its rows weights, which clusters do not take; "
            raise InputError(unused, Argument("ignore", weight), " counts each row once")
        data = unlabeled(table, columns)
        for name in data.schema.names if columns.text is None else ():
            if name.lower() in LABEL_NAMES:
                shapes = f"column {quote(name)} shapes the clusters like any other"
                warn(f"{shapes}; if it holds known classes, give it to ", Argument("target", ...))
        return data

    def _unsuitable(self) -> list[str]:
        return sorted(self.spec.given & _NOT_FOR_CLUSTERS) + super()._unsuitable()

    def _choose_distance(self) -> TableDistance:
        if self.spec.options.text is not None:
            return replace(cast(TextDistance, super()._choose_distance()), only_shared=True)
        options, usual = self.spec.options, "cosine" if self.data.schema.vectors else "euclidean"
        metric = one_of(options.metric or usual, "metric", ["euclidean", "cosine"])
        return choose_distance(self.data, replace(options, metric=metric))

    def _complete(self, parameters: dict[str, Any]) -> list[int]:
        wanted = parameters.pop("n_clusters", "auto")
        is_open = isinstance(wanted, str) and wanted == "auto"
        counts = [] if is_open else checked_counts(wanted, "n_clusters")
        if has_centers := gives_centers(parameters.get("init", "")):
            if isinstance(self.distance, TextDistance):
                raise InputError("starting centres do not go with ", Argument("text"))
            parameters["init"] = checked_centers(parameters["init"], self.data.schema, counts)
            counts = [len(parameters["init"])]
        refine = parameters.get("refine", "auto")
        if (not has_centers if refine == "auto" else refine) and "max_iter" in parameters:
            more = " limits each run, and refinement adds more runs; for none, give "
            note(Argument("max_iter"), more, Argument("refine", False))
        return counts

    def check_size(self, n_rows: int) -> None:
        if self.candidates and (most := self.candidates[-1]) > n_rows:
            has = f"{self.data.table.source} has only {count(n_rows, 'row')}"
            raise InputError(Argument("n_clusters"), f" asks for {most:,} clusters, but {has}")

    def _sample_size(self) -> int:
        return CLUSTERS_SAMPLE if self.candidates else _DEFAULT_SAMPLE

    def _choose(self, estimator: Any, encoded: EncodedData) -> Any:
        data, X, source = encoded.data, encoded.X, encoded.data.table.source
        if len(data) < 3:
            rows = count(len(data), "row")
            few = f"{source} has only {rows}, too few to choose a number of clusters"
            raise InputError(f"{few}; give one with ", Argument("n_clusters", ...))
        if not (X.max(axis=0) - X.min(axis=0)).max():
            alike = f"the rows of {source} are all alike in the features used"
            raise InputError(alike, see("features"))
        _, sample = self._sample(data, X)
        return vecinos.choose_n_clusters(
            sample,
            self.candidates or None,
            metric=estimator.metric,
            random_state=self.spec.seed,
            n_jobs=estimator.n_jobs,
            verbose=self.spec.verbose,
        )

    def _announce(self, choice: Any) -> None:
        best = self._describe_choice(choice, "silhouette")
        note(f"K = {best} (", Argument("n_clusters", ...), " sets another)")

    def _errors_by_k(self, choice: Any) -> Summary:
        scores = {"inertia": choice.inertia, "silhouette": choice.silhouette}
        return table_by_k("Error by K", ["K", *scores], choice.candidates, scores, number)

    def _learn(self, estimator: Any, encoded: EncodedData, in_fold: bool) -> FittedModel:
        init, encoding = estimator.init, encoded.encoding
        estimator.set_params(init=encoded_start(init, encoding), verbose=self.spec.verbose)
        estimator.fit(encoded.X).set_params(init=init, verbose=False)
        radius = float(distances_to_centers(estimator, encoded.X).max())
        return FittedModel(encoded.data.schema, encoding, estimator, radius=radius)

    def evaluate(self, request: Request) -> tuple[Evaluation, FittedModel]:
        if request.importance:
            raise InputError(Argument("importance"), " needs a model with a target to predict")
        if request.has_own_folds:
            raise InputError("clusters are not cross-validated, so they take no ", Argument("cv"))
        data, maps = self.data, Maps.of(self.data, self.distance, request.plot)
        new = None if request.test is None else read_new(request.test, data.schema)
        if request.worked:
            check_worked_size(len(data), MOST_ROWS, "rows")
        with recording(request.worked):
            model, choice = self.fit()
        assigned = self.predict(model, NewRows(data.table, data.X), request)
        shown = shown_columns(data.table, self.spec.options)
        summary = describe_clustering(model, choice, data, assigned["distance"], shown)
        summary.extend(self.listed_errors(choice))
        evaluation = Evaluation("Clustering", source_of(data.table), summary)
        evaluation.rows["all"] = partial(OutputRows, data.table, assigned)
        evaluation.draw = partial(maps.draw_clusters, model, choice)
        if request.worked:
            evaluation.worked = clustering_tables(model, data)
            note_scaling(model)
        if new is not None:
            self.answer(evaluation, model, new, request)
        return evaluation, model

    @classmethod
    def columns(cls, model: FittedModel, X: Any, request: Request) -> dict[str, Array]:
        kmeans = model.estimator
        return {"cluster": kmeans.predict(X), "distance": distances_to_centers(kmeans, X)}

    @classmethod
    def predict(cls, model: FittedModel, new: NewRows, request: Request) -> dict[str, Array]:
        columns = super().predict(model, new, request)
        if (far := columns["distance"] > _FAR * model.radius).any():
            farthest = number(columns["distance"].max())
            warn(
                f"no cluster really fits {describe_rows(new.table, far)}, up to {farthest} from a "
                f"centre; the farthest training row was at {number(model.radius)}"
            )
        return columns

    @staticmethod
    def describe(model: FittedModel) -> Summary:
        facts = model.facts()
        return Summary(blocks=[f"Model: K = {facts['n_clusters']}, {facts['metric']} distance"])


def distances_to_centers(kmeans: Any, X: Any) -> Floats:
    """Each row's distance to the nearest centre."""
    step = max(1, _DISTANCES_AT_ONCE // len(kmeans.cluster_centers_))
    parts = (X[start : start + step] for start in range(0, X.shape[0], step))
    return np.concatenate([kmeans.transform(part).min(axis=1) for part in parts])
