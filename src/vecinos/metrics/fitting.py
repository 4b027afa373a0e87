"""From the distance arguments that every estimator takes to a fitted `Metric`."""

import warnings
from typing import Any, NamedTuple

from scipy import sparse
from sklearn.metrics import DistanceMetric

from vecinos.encoding.columns import categorical_mask, rounded_columns
from vecinos.encoding.containers import Table, as_table
from vecinos.metrics.base import Metric, Options
from vecinos.metrics.external import CallableMetric
from vecinos.metrics.norms import NAMED_POWERS, Minkowski, check_power
from vecinos.metrics.registry import METRICS, metric_class
from vecinos.metrics.validation import per_column
from vecinos.runtime.arrays import Floats
from vecinos.runtime.errors import Argument, InputError

_LIGHTEST, _HEAVIEST = 1e-150, 1e150


class Distance(NamedTuple):
    """An estimator's distance arguments, kept together so that a fit can be repeated."""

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
        """Check the arguments, and learn from the training rows whatever the distance needs.

        `Metric.prepare` checks the cells. A `Metric` that is already fitted is returned as it is.
        """
        if isinstance(self.metric, Metric):
            return self.metric
        if not isinstance(self.metric_params, dict | None):
            raise InputError(f"metric_params must be a dict or None, not {self.metric_params!r}.")
        if isinstance(self.metric, DistanceMetric):
            return self._replace(**_as_arguments(self.metric)).fit(X, y)
        table, params = as_table(X), dict(self.metric_params or {})
        kind = CallableMetric if callable(self.metric) else metric_class(self.metric)
        self._check_columns(kind, table)
        if callable(self.metric):
            self._weights(kind, table, None)
            return CallableMetric(self.metric, params, sparse.issparse(table))
        if unknown := sorted({*params} - {"w", *kind.params}):
            raise InputError(f"metric={kind.name!r} does not take {unknown} in metric_params.")
        check_power(2 if self.p is None else self.p)
        if "p" not in kind.params and self.p not in (2, None):
            warnings.warn(f"p={self.p!r} has no effect on metric={kind.name!r}.", stacklevel=2)
        elif self.p not in (2, None, params.get("p", self.p)):
            warnings.warn("p is ignored, since metric_params has one too.", SyntaxWarning, 2)
        weights = self._weights(kind, table, params.get("w"))
        return kind.fit(table, Options(y, self.p, params, weights, self.categorical_features))

    def _check_columns(self, kind: type[Metric], table: Table) -> None:
        if sparse.issparse(table) and not kind.takes_sparse:
            others = ", ".join(sorted(name for name, m in METRICS.items() if m.takes_sparse))
            raise InputError(
                f"metric={kind.name!r} does not take sparse input. Pass X.toarray(), or use one "
                f"of {others}."
            )
        listed = categorical_mask(table, self.categorical_features)
        if listed.any() and not kind.takes_categories:
            raise InputError(
                f"metric={self.metric!r} would read the categorical_features as quantities. Use "
                "metric='gower', 'heom' or 'hvdm'."
            )
        if kind.measures_numbers and (rounded := rounded_columns(table, listed)):
            warnings.warn(
                f"Column {rounded[0]} holds integers beyond 2**53, which float64 rounds, so near "
                "ones count as equal. Subtract an origin, or compare codes with metric='hamming'.",
                stacklevel=2,
            )

    def _weights(self, kind: type[Metric], table: Table, w: Any) -> Floats | None:
        """The columns' weights, from `feature_weights` or from SciPy's `w`."""
        if self.feature_weights is None and w is None:
            return None
        if self.feature_weights is not None and w is not None:
            raise InputError("Give either feature_weights or w in metric_params, not both.")
        argument = Argument("feature_weights")
        if not kind.takes_weights:
            raise InputError("This metric has no term for each column, so no ", argument, ".")
        weights = per_column("feature_weights", self.feature_weights if w is None else w, table)
        if not weights.any():
            raise InputError(argument, " are all 0, which would make all rows alike.")
        if not _LIGHTEST <= weights[weights > 0].min() <= weights.max() <= _HEAVIEST:
            raise InputError(argument, f" must be 0, or from {_LIGHTEST:g} to {_HEAVIEST:g}.")
        return weights

    def effective(self) -> tuple[Any, dict[str, Any]]:
        """scikit-learn's `effective_metric_` and `effective_metric_params_`."""
        params = dict(self.metric_params or {})
        if not isinstance(self.metric, str) or self.metric != Minkowski.name:
            return self.metric, params
        p, w = params.pop("p", self.p), params.pop("w", None)
        if w is None and p in NAMED_POWERS:
            return NAMED_POWERS[p].name, params
        return self.metric, {**params, "p": p, "w": w}


def fit_metric(X: Any, y: Any = None, **arguments: Any) -> Metric:
    return Distance(**arguments).fit(X, y)


def declared(metric: Any) -> type[Metric]:
    """The class that says what a `metric` argument takes. That of an unknown name says little."""
    if isinstance(metric, Metric):
        return type(metric)
    if isinstance(metric, DistanceMetric):
        return declared(_as_arguments(metric)["metric"])
    try:
        return CallableMetric if callable(metric) else metric_class(metric)
    except InputError:  # `fit` reports it
        return Metric


def describe_input(tags: Any, metric: Any) -> Any:
    """Say in an estimator's scikit-learn tags what its metric accepts, and return them."""
    kind, inputs = declared(metric), tags.input_tags
    inputs.pairwise = inputs.positive_only = kind.is_pairwise
    inputs.sparse, inputs.allow_nan = kind.takes_sparse, kind.takes_missing
    inputs.string = kind.takes_categories
    return tags


def _as_arguments(metric: Any) -> dict[str, Any]:
    """The arguments that one of scikit-learn's `DistanceMetric` objects stands for."""
    name = type(metric).__name__.partition("Distance")[0].lower()
    p, vector, matrix, *_ = metric.__getstate__()
    if name not in METRICS and name != "sokalmichener":
        return {"metric": lambda a, b: metric.pairwise(a[None], b[None])[0, 0]}
    known = {"p": p, "V": vector, "VI": matrix}
    takes = metric_class(name).params
    params = {takes[-1]: known[takes[-1]]} if takes else {}
    if "p" in params and len(vector):
        params["w"] = vector
    return {"metric": name, "p": 2, "metric_params": params}
