"""The base of the estimators that fit a distance to labelled rows, and keep only a few of them."""

from dataclasses import KW_ONLY
from typing import Any

from vecinos.encoding.containers import Table, check_columns
from vecinos.metrics.fitting import describe_input
from vecinos.metrics.registry import read_metric
from vecinos.neighbors.tuning.feature_weights import fit_labeled_metric
from vecinos.neighbors.validation import encode_labels
from vecinos.runtime.arrays import Ints
from vecinos.runtime.parameters import parameters
from vecinos.storage import fields
from vecinos.storage.estimator import Estimator
from vecinos.storage.fields import Record


@parameters
class LabeledMetricEstimator(Estimator):
    """It learns `classes_`, `feature_weights_` and `metric_`, and saves them without the rows."""

    _: KW_ONLY
    metric: Any = "minkowski"
    p: float | None = 2
    metric_params: dict[str, Any] | None = None
    categorical_features: Any = None
    feature_weights: Any = None
    n_jobs: int | None = None

    def _fit_metric(self, X: Any, y: Any, k: int = 1) -> tuple[Table, Ints]:
        """Give X as a table and y as class codes. Levels are judged by the vote of k neighbours."""
        table = check_columns(self, X, reset=True)
        self.classes_, codes = encode_labels(y, table.shape[0])
        self.metric_, self.feature_weights_ = fit_labeled_metric(self, table, codes, k)
        return table, codes

    def _write_state(self) -> Record:
        distance = {"metric": self.metric_.state(), "feature_weights": self.feature_weights_}
        return {"classes": self.classes_} | distance

    def _read_state(self, record: Record) -> None:
        self.classes_, self.metric_ = fields.classes(record), read_metric(record["metric"])
        self.feature_weights_ = fields.weights(record, "feature_weights", self.n_features_in_)

    def __sklearn_tags__(self) -> Any:
        return describe_input(super().__sklearn_tags__(), self.metric)
