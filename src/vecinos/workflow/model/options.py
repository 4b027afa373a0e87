"""The options of a `TableModel`, which documents them. Each is declared here, and only here.

An option at its default is left to the estimator that was given, or else to the task.
"""

from dataclasses import KW_ONLY, dataclass
from inspect import signature
from typing import Any

from vecinos.encoding.arguments import as_list
from vecinos.runtime.files import StrPath


@dataclass(eq=False, repr=False, kw_only=True)
class Columns:
    """The part that each column plays. A column is a name, or a position from 1."""

    target: Any = None
    features: Any = None
    ignore: Any = ()
    keep: Any = ()
    categorical: Any = ()
    group: Any = None
    time: Any = None
    sample_weight: Any = None
    id: Any = None
    text: Any = None
    blank_label: str | None = None  # the class of the target's empty cells


@dataclass(eq=False, repr=False, kw_only=True)
class DistanceOptions:
    """How rows are compared."""

    metric: Any = None
    p: float | None = None
    metric_params: dict[str, Any] | None = None
    feature_weights: Any = None
    scale: bool = True
    text_model: StrPath | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class EstimatorOptions:
    """Passed on by name. A task refuses those that its estimator does not have."""

    n_neighbors: Any = None
    weights: Any = None
    include_ties: bool | None = None
    rule: str | None = None
    prototype: str | None = None
    tie_break: str | None = None
    class_weight: Any = None
    min_votes: int | str | None = None
    min_margin: int | None = None
    min_share: float | None = None
    max_distance: float | None = None
    reject_label: Any = None
    n_clusters: Any = None
    init: Any = None
    n_init: int | str | None = None
    max_iter: int | None = None
    tol: float | None = None
    refine: bool | str | None = None
    n_jobs: int | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class ErrorRates:
    """Either one chooses a classifier's `max_distance`."""

    false_accept_rate: float | None = None
    false_reject_rate: float | None = None


@dataclass(eq=False, repr=False)
class TableOptions(ErrorRates, EstimatorOptions, DistanceOptions, Columns):
    estimator: Any = None
    _: KW_ONLY
    task: str | None = None
    select: Any = None
    protect: Any = None
    shuffle: bool = False
    random_state: int | None = None
    verbose: bool = False


def given(options: Any, group: type | None = None) -> dict[str, Any]:
    """The options of a group, or the parameters of an estimator, that are not at their defaults."""
    declared = signature(group or type(options)).parameters
    values = {name: getattr(options, name) for name in declared}
    return {name: v for name, v in values.items() if not _is_default(v, declared[name].default)}


def _is_default(value: Any, default: Any) -> bool:
    if value is None or (default == () and not as_list(value)):
        return True
    return value is default or (type(value) is type(default) and value == default)
