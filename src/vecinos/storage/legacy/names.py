"""Keeps the class names in released pickles resolvable, wherever today's code lives.

A released name that its module no longer defines, or whose module is gone, resolves to an inert
holder, which `pickles` turns into a record. So any private class or module can be renamed. A
class that keeps both its name and its module receives the old attributes itself, so it must stay
an ordinary class, or keep its positional arguments if `HELD` lists any.
"""

import sys
from collections.abc import Sequence
from functools import partial
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, Self

# Estimators and result types that have moved: "vecinos.old.module.Name": "vecinos.new.module.Name".
MOVED: dict[str, str] = {
    "vecinos.cluster.choosing.ClusterCountChoice": (
        "vecinos.cluster.cluster_count.ClusterCountChoice"
    ),
    "vecinos.distributed.editing._Ruling": "vecinos.distributed.editing._Outcome",
    "vecinos.distributed.holding.FileRows": "vecinos.distributed.held_rows.FileRows",
    "vecinos.distributed.holding.HeldRows": "vecinos.distributed.held_rows.HeldRows",
    "vecinos.metrics.standardised.Mahalanobis": "vecinos.metrics.standardized.Mahalanobis",
    "vecinos.metrics.standardised.StandardisedEuclidean": (
        "vecinos.metrics.standardized.StandardizedEuclidean"
    ),
    "vecinos.neighbors.choosing.NeighborsChoice": (
        "vecinos.neighbors.tuning.n_neighbors.NeighborsChoice"
    ),
    "vecinos.tables.formats.grid.Grid": "vecinos.tables.formats.grid.CellGrid",
    "vecinos.tables.raw.RawTable": "vecinos.tables.raw_table.RawTable",
    "vecinos.tables.values.types.Column": "vecinos.tables.values.types.TypedColumn",
    "vecinos.workflow.index.TableIndex": "vecinos.workflow.index.table_index.TableIndex",
    "vecinos.workflow.model.TableModel": "vecinos.workflow.model.table_model.TableModel",
    "vecinos.selection.editing.verdicts.Verdicts": (
        "vecinos.selection.editing.predictions.Predictions"
    ),
}

# The private classes in pickles of release 0.1, with the arguments that those pass to them.
HELD = {
    "vecinos.encoding.columns.Coding": "categories",
    "vecinos.encoding.embeddings.EmbeddingEncoder": "",
    "vecinos.encoding.ngrams.NgramEncoder": "",
    "vecinos.metrics.fitting.Distance": (
        "metric p metric_params categorical_features feature_weights"
    ),
    "vecinos.metrics.foreign.CallableMetric": "",
    "vecinos.metrics.foreign.ScipyMetric": "",
    "vecinos.metrics.mixed.MixedMetric": "",
    "vecinos.metrics.mixed.Terms": "kind weights categorical spans shares first_share",
    "vecinos.metrics.numeric.Mahalanobis": "",
    "vecinos.metrics.numeric.NumericMetric": "",
    "vecinos.metrics.precomputed.MatrixRows": "",
    "vecinos.metrics.precomputed.Precomputed": "",
    "vecinos.metrics.sparse.SparseMetric": "",
    "vecinos.neighbors.rule.Census": "sizes weights priors",
    "vecinos.neighbors.targets.Labels": "",
    "vecinos.neighbors.targets.Values": "",
    "vecinos.search.automatic.AutomaticIndex": "metric rows algorithm",
    "vecinos.search.corpus.Corpus": "",
    "vecinos.search.exhaustive.ExhaustiveIndex": "",
    "vecinos.search.graph.GraphIndex": "",
    "vecinos.search.growing.GrowingArray": "values",
    "vecinos.search.inverted.InvertedIndex": "metric rows",
    "vecinos.similarity.ids.Ids": "",
}


class Holder:
    """Takes the arguments and attributes that a pickle gives it, and does nothing."""

    def __new__(cls, *arguments: Any) -> Self:
        holder = super().__new__(cls)
        vars(holder).update(named_arguments(cls, arguments))
        return holder


def named_arguments(held: type, arguments: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(HELD[f"{held.__module__}.{held.__name__}"].split(), arguments, strict=False))


def _released_class(module: str, name: str) -> Any:
    if (path := f"{module}.{name}") in MOVED:
        return resolve_name(MOVED[path])
    if path in HELD:
        return type(name, (Holder,), {"__module__": module})
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


class _Importer:
    """Imports a released module as usual, or empty if it is gone, and gives it a `__getattr__`."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if not name.startswith("vecinos.") or not any(
            released.startswith(f"{name}.") for released in (*HELD, *MOVED)
        ):
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, _Importer))
        found = (finder.find_spec(name, path, target) for finder in others)
        spec = next(filter(None, found), None) or ModuleSpec(name, None, is_package=True)
        spec.loader_state, spec.loader = spec.loader, self  # type: ignore[assignment]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        spec: Any = module.__spec__
        vars(module)["__getattr__"] = partial(_released_class, spec.name)
        if loader := spec.loader_state:
            module.__loader__ = spec.loader = loader
            loader.exec_module(module)


def install() -> None:
    sys.meta_path.insert(0, _Importer())
