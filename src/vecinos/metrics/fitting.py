"""From the distance arguments that every estimator takes to a fitted `Metric`."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis

from vecinos.encoding.columns import as_numbers, categorical_mask
from vecinos.encoding.containers import Table, as_table, column_names
from vecinos.metrics import dense, mixed
from vecinos.metrics.base import Metric
from vecinos.metrics.dense import NAMED_POWERS
from vecinos.metrics.foreign import SCIPY_METRICS, CallableMetric, ScipyMetric
from vecinos.metrics.numeric import NumericMetric, column_variances, fit_mahalanobis, reciprocal
from vecinos.metrics.precomputed import Precomputed
from vecinos.metrics.sparse import SparseMetric, sparse_rows
from vecinos.runtime.arrays import Floats
from vecinos.runtime.errors import InputError

METRICS = sorted(
    [*dense.KINDS, *mixed.KINDS, *SCIPY_METRICS, "mahalanobis", "precomputed", "seuclidean"]
)
_ALIASES = {
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "l1": "manhattan",
    "l2": "euclidean",
    "p": "minkowski",
    "sokalmichener": "rogerstanimoto",
}
_PARAMS = {"mahalanobis": {"V", "VI"}, "minkowski": {"p"}, "seuclidean": {"V"}}

_TAKE_GAPS = ("gower", "heom", "hvdm", "nan_euclidean")
_TAKE_CATEGORIES = ("gower", "heom", "hvdm", "hamming")
_TAKE_SPARSE = ({*dense.KINDS} - {"haversine"}) | {"callable", "precomputed", "seuclidean"}
_HAVE_NO_TERMS = ("callable", "haversine", "jensenshannon", "mahalanobis", "precomputed")


def fit_metric(
    X: Any,
    y: Any = None,
    *,
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    categorical_features: Any = None,
    feature_weights: Any = None,
) -> Metric:
    """Check the arguments, and learn from the training rows whatever the distance needs.

    The cells themselves are checked by `Metric.prepare`. Only HVDM reads `y`. A `Metric` that is
    already fitted is returned as it is.
    """
    if isinstance(metric, Metric):
        return metric
    table = as_table(X)
    name, params = _name_and_params(metric, metric_params)
    if name not in METRICS and not callable(metric):
        raise InputError(f"metric must be a callable or one of {', '.join(METRICS)}; not {name!r}.")
    _check_table(name, table, categorical_features)
    if name == "callable":
        _weights(name, table, feature_weights)
        return CallableMetric(metric, params, sparse.issparse(table))

    if unknown := {*params} - {"w", *_PARAMS.get(name, ())}:
        raise InputError(f"metric={name!r} does not take {sorted(unknown)} in metric_params.")
    p = _check_power(params.get("p", p)) if name == "minkowski" else 2.0
    name = NAMED_POWERS.get(p, name) if name == "minkowski" else name
    weights = _weights(name, table, feature_weights, params.get("w"))

    if name in mixed.KINDS:
        weights = np.ones(table.shape[1]) if weights is None else weights
        return mixed.fit_mixed(name, table, y, categorical_features, weights)
    if name in SCIPY_METRICS:
        return ScipyMetric(name, weights)
    if name == "precomputed":
        return Precomputed(table.shape[0])
    if name == "mahalanobis":
        rows = dense.numeric_rows(as_numbers(table))
        return fit_mahalanobis(rows, params.get("VI"), params.get("V"))
    if name == "seuclidean":
        return _fit_seuclidean(table, params.get("V"), weights)
    return _numeric(name, table, p, weights)


def _name_and_params(metric: Any, given: Any) -> tuple[str, dict[str, Any]]:
    if not isinstance(given, dict | None):
        raise InputError(f"metric_params must be a dict or None, not {given!r}.")
    name = "callable" if callable(metric) else str(getattr(metric, "name", metric))
    return _ALIASES.get(name, name), dict(given or {})


def _check_table(name: str, table: Table, categorical_features: Any) -> None:
    if sparse.issparse(table) and name not in _TAKE_SPARSE:
        raise InputError(
            f"metric={name!r} does not take sparse input. Pass X.toarray(), or use one of "
            f"{', '.join(sorted(_TAKE_SPARSE - {'callable'}))}."
        )
    listed = (
        categorical_features is not None and categorical_mask(table, categorical_features).any()
    )
    if listed and name not in _TAKE_CATEGORIES:
        raise InputError(
            f"metric={name!r} would read the categorical_features as quantities. Use "
            "metric='gower', 'heom' or 'hvdm'."
        )


def _check_power(p: Any) -> float:
    if not isinstance(p, Real) or not float(p) > 0:
        raise InputError(f"p must be a number above 0, not {p!r}.")
    return float(p)


def _weights(name: str, table: Table, feature_weights: Any, w: Any = None) -> Floats | None:
    """The columns' weights, from `feature_weights` or from SciPy's `w`."""
    if feature_weights is None and w is None:
        return None
    if feature_weights is not None and w is not None:
        raise InputError("Give either feature_weights or w in metric_params, not both.")
    if name in _HAVE_NO_TERMS:
        raise InputError(f"A {name} metric has no term for each column, so no feature_weights.")
    weights = _per_column("feature_weights", feature_weights if w is None else w, table)
    if not weights.any():
        raise InputError("feature_weights are all 0, which would make all rows alike.")
    # SciPy's w only switches the columns of a Chebyshev distance on and off.
    return np.sign(weights) if w is not None and name == "chebyshev" else weights


def _per_column(name: str, given: Any, table: Table) -> Floats:
    values = np.asarray(given)
    if values.dtype.kind not in "fiub" or values.shape != table.shape[1:]:
        found = f"shape {values.shape}" if values.dtype.kind in "fiub" else repr(given)
        raise InputError(
            f"{name} needs a number for each of {table.shape[1]} columns, not {found}."
        )
    names = column_names(table)
    labels = list(given.index) if hasattr(given, "iloc") else []  # of a pandas Series
    if names and any(isinstance(label, str) for label in labels) and labels != names:
        raise InputError(
            f"{name} is read by position, but its index is not the columns of X in their order. "
            "Reorder it with [X.columns]."
        )
    if not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"{name} must be finite and not negative.")
    return values.astype(np.float64)


def _numeric(name: str, table: Table, p: float, weights: Floats | None) -> Metric:
    build = SparseMetric if sparse.issparse(table) else NumericMetric
    return build(name, table.shape[1], p, weights)


def _fit_seuclidean(table: Table, given: Any, weights: Floats | None) -> Metric:
    """Euclidean, weighted by the inverse variances. A constant column adds nothing."""
    with np.errstate(over="ignore"):
        variances = _variances(table) if given is None else _per_column("V", given, table)
        inverses = reciprocal(variances) * (1.0 if weights is None else weights)
    if not np.isfinite([variances, inverses]).all():
        raise InputError("A column's variance is beyond the range of float64. Rescale the column.")
    metric = _numeric("euclidean", table, 2.0, inverses)
    metric.learnt = given is None
    return metric


def _variances(table: Table) -> Floats:
    if not sparse.issparse(table):
        return column_variances(dense.numeric_rows(as_numbers(table)))
    rows, count = sparse_rows(table).astype(np.float64), table.shape[0]
    lowest, highest = min_max_axis(rows, 0)
    return np.where(lowest < highest, mean_variance_axis(rows, 0)[1] * count / max(1, count - 1), 0)


class Distance(NamedTuple):
    """The arguments of `fit_metric`, kept together so that a fit can be repeated."""

    metric: Any = "minkowski"
    p: float | None = 2
    metric_params: dict[str, Any] | None = None
    categorical_features: Any = None
    feature_weights: Any = None

    @classmethod
    def of(cls, estimator: Any, feature_weights: Any) -> "Distance":
        """An estimator's arguments, with its feature weights already resolved to numbers."""
        named = (getattr(estimator, name) for name in cls._fields[:-1])
        return cls._make([*named, feature_weights])

    def fit(self, X: Any, y: Any = None) -> Metric:
        return fit_metric(X, y, **self._asdict())

    def effective(self) -> tuple[Any, dict[str, Any]]:
        """scikit-learn's `effective_metric_` and `effective_metric_params_`."""
        params = dict(self.metric_params or {})
        if self.metric != "minkowski":
            return self.metric, params
        p, w = params.pop("p", self.p), params.pop("w", None)
        if w is None and p in NAMED_POWERS:
            return NAMED_POWERS[p], params
        return self.metric, {**params, "p": p, "w": w}


def describe_input(tags: Any, metric: Any) -> Any:
    """Say in an estimator's scikit-learn tags what its metric accepts, and return them."""
    name, _ = _name_and_params(metric, None)
    tags.input_tags.pairwise = tags.input_tags.positive_only = name == "precomputed"
    tags.input_tags.sparse = name in _TAKE_SPARSE
    tags.input_tags.allow_nan = name in _TAKE_GAPS
    tags.input_tags.string = name in _TAKE_CATEGORIES
    return tags
