"""The record of a fitted distance, for models that do not keep the rows that it was fitted on."""

import numpy as np

from vecinos.encoding.columns import Coding
from vecinos.metrics import dense, mixed
from vecinos.metrics.base import Metric, Rows
from vecinos.metrics.foreign import SCIPY_METRICS, CallableMetric, ScipyMetric
from vecinos.metrics.numeric import Mahalanobis, NumericMetric
from vecinos.metrics.precomputed import Precomputed
from vecinos.metrics.sparse import SparseMetric
from vecinos.runtime.errors import InputError
from vecinos.storage import fields
from vecinos.storage.fields import Record, require
from vecinos.storage.tables import read_table


def write_metric(metric: Metric) -> Record:
    match metric:
        case Mahalanobis():
            return {"name": "mahalanobis", "centre": metric.centre, "axes": metric.axes}
        case NumericMetric() | SparseMetric():
            formula, is_sparse = metric.formula, isinstance(metric, SparseMetric)
            return {
                "name": metric.name,
                "sparse": is_sparse,
                "n_columns": int(getattr(metric, "n_features", len(formula.weights))),
                "p": formula.p,
                "weights": formula.weights if len(formula.weights) else None,
                "learnt": metric.learnt,
            }
        case mixed.MixedMetric():
            terms = metric.terms
            return {
                "name": metric.name,
                "categories": metric.coding.categories,
                "weights": terms.weights,
                "spans": terms.spans,
                "class_shares": terms.shares,
            }
        case ScipyMetric():
            return {"name": metric.name, "weights": metric.weights}
        case Precomputed():
            return {"name": metric.name, "n_columns": int(metric.n_rows)}
        case CallableMetric():  # which a pickle can hold, and a model file refuses
            function = {"function": metric.function, "parameters": metric.params}
            return {"name": metric.name, "sparse": metric.is_sparse} | function
    raise InputError(f"The metric {metric.name!r} cannot be saved.")


def read_metric(record: Record) -> Metric:
    name = record["name"]
    if name in mixed.KINDS:
        return _read_mixed(record)
    if name in dense.KINDS:
        return _read_numeric(record)
    if name == "mahalanobis":
        centre = fields.floats(record, "centre")
        return Mahalanobis(centre, fields.floats(record, "axes", centre.shape * 2))
    if name == "callable" and callable(record["function"]):
        return CallableMetric(record["function"], record["parameters"], record["sparse"])
    if name == "precomputed":
        return Precomputed(fields.count(record, "n_columns", least=1))
    require(name in SCIPY_METRICS, "a metric has no known name")
    return ScipyMetric(name, fields.weights(record, "weights", None))


def _read_numeric(record: Record) -> Metric:
    name, width, p = record["name"], fields.count(record, "n_columns", least=1), record["p"]
    require(p > 0, "p is out of range")
    metric: Metric
    if record["sparse"]:
        require(name != "haversine", "haversine takes no sparse rows")
        metric = SparseMetric(name, width, p, fields.weights(record, "weights", width))
    else:
        require(record["weights"] is not None, "weights is missing")
        metric = NumericMetric(name, width, p, fields.weights(record, "weights", width))
    metric.learnt = bool(record["learnt"])
    return metric


def _read_mixed(record: Record) -> Metric:
    kind = mixed.KINDS[record["name"]]
    coding = Coding(
        [
            None if known is None else fields.texts({"categories": known}, "categories")
            for known in record["categories"]
        ]
    )
    width = len(coding.categories)
    sizes = [len(known or ()) if kind == mixed.HVDM else 0 for known in coding.categories]
    spans = np.array(fields.array(record, "spans", (width,), "f"), np.float64)
    weights = fields.floats(record, "weights", (width,))
    require((spans > 0).all() and (weights >= 0).all(), "a span or a weight is out of range")
    terms = mixed.Terms(
        kind=kind,
        weights=weights,
        categorical=coding.categorical | (kind == mixed.HAMMING),
        spans=spans,
        shares=fields.floats(record, "class_shares", (sum(sizes), None)),
        first_share=np.cumsum([0, *sizes]),
    )
    return mixed.MixedMetric(record["name"], coding, terms)


def read_prepared_rows(record: Record, metric: Metric) -> Rows:
    """Rows that were saved as the metric sees them: with categories as codes, or on its axes."""
    if isinstance(metric, Mahalanobis):
        return dense.numeric_rows(fields.floats(record, "values", (None, len(metric.axes))))
    if not isinstance(metric, mixed.MixedMetric):
        return metric.prepare(read_table(record))
    sizes = [np.inf if known is None else len(known) for known in metric.coding.categories]
    rows = np.array(fields.array(record, "values", (None, len(sizes)), "f"), np.float64, order="C")
    require(not (np.isinf(rows) | (rows >= sizes)).any(), "a stored row has no such category")
    return rows
