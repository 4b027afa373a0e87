"""Release 0.1's pickles of the Dask estimators, which hold their shards under a local scheduler."""

from typing import Any

import numpy as np

from vecinos.metrics.base import Metric
from vecinos.metrics.registry import read_metric
from vecinos.storage.legacy.pickles import metric_record


def current_metric(metric: Any) -> Metric:
    return metric if isinstance(metric, Metric) else read_metric(metric_record(metric))


def rename_attributes(state: dict[str, Any]) -> None:
    from vecinos.neighbors.targets import Labels, Values

    if "_census" in state:
        classes, old = state.pop("_classes"), state.pop("_census")
        totals = old.priors / np.where(old.weights, old.weights, 1.0)
        class_weight = dict(zip(classes.tolist(), old.weights, strict=True))
        state["_targets"] = Labels(classes[:, None], totals, class_weight, old.sizes)
    if "_mean" in state:
        state["_targets"] = Values(state.pop("_mean")[None], np.array([state["_n_visible"]]))
        state["_is_flat"] = not state.pop("_widths")
    if "_rulings" in state:
        state["_outcomes"] = state.pop("_rulings")
        state["metric_"] = current_metric(state["metric_"])
    if "_shards" in state:
        state["_shards"].metric = current_metric(state["_shards"].metric)
