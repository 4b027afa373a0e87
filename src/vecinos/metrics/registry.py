"""The metrics by name. Importing a family registers its members."""

from vecinos.metrics import (  # noqa: F401
    angular,
    binary,
    external,
    inner_product,
    mixed,
    norms,
    precomputed,
    standardized,
)
from vecinos.metrics.base import METRICS as METRICS
from vecinos.metrics.base import Metric
from vecinos.runtime.errors import Argument, InputError
from vecinos.storage.fields import Record, require


def metric_class(name: object) -> type[Metric]:
    """The metric with this name or alias."""
    for known in METRICS.values():
        if name == known.name or name in vars(known).get("aliases", ()):
            return known
    choices = ", ".join(sorted(METRICS))
    raise InputError(Argument("metric"), f" must be a callable or one of {choices}; not {name!r}.")


def read_metric(state: Record) -> Metric:
    """The metric that gave this `state`."""
    if callable(function := state.get("function")):
        flags = state["sparse"], state.get("allows_nan", False)
        return external.CallableMetric(function, state["parameters"], *flags)
    require(state["name"] in METRICS, "a metric has no known name")
    return METRICS[state["name"]].restore(state)
