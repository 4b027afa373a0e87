"""Learning from neighbours: exact search, k-NN rules, instance selection and k-means."""

from importlib import import_module
from typing import TYPE_CHECKING

from vecinos.storage.legacy import names as _released_names

if TYPE_CHECKING:
    from vecinos.cluster.cluster_count import choose_n_clusters as choose_n_clusters
    from vecinos.cluster.kmeans import KMeans as KMeans
    from vecinos.neighbors.classifier import KNeighborsClassifier as KNeighborsClassifier
    from vecinos.neighbors.duplicate_groups import find_duplicates as find_duplicates
    from vecinos.neighbors.imputer import KNNImputer as KNNImputer
    from vecinos.neighbors.minimum_distance import (
        MinimumDistanceClassifier as MinimumDistanceClassifier,
    )
    from vecinos.neighbors.outliers import LocalOutlierFactor as LocalOutlierFactor
    from vecinos.neighbors.radius import RadiusNeighborsClassifier as RadiusNeighborsClassifier
    from vecinos.neighbors.radius import RadiusNeighborsRegressor as RadiusNeighborsRegressor
    from vecinos.neighbors.regressor import KNeighborsRegressor as KNeighborsRegressor
    from vecinos.neighbors.tuning.max_distance import choose_max_distance as choose_max_distance
    from vecinos.neighbors.tuning.n_neighbors import choose_n_neighbors as choose_n_neighbors
    from vecinos.runtime.errors import InputError as InputError
    from vecinos.search.graphs import KNeighborsTransformer as KNeighborsTransformer
    from vecinos.search.graphs import RadiusNeighborsTransformer as RadiusNeighborsTransformer
    from vecinos.search.graphs import kneighbors_graph as kneighbors_graph
    from vecinos.search.graphs import radius_neighbors_graph as radius_neighbors_graph
    from vecinos.search.nearest_neighbors import NearestNeighbors as NearestNeighbors
    from vecinos.selection.classifier import SelectedClassifier as SelectedClassifier
    from vecinos.selection.compare import compare_selectors as compare_selectors
    from vecinos.selection.condensing.drop3 import DROP3 as DROP3
    from vecinos.selection.condensing.fcnn import FCNN as FCNN
    from vecinos.selection.condensing.hart import HartCondensing as HartCondensing
    from vecinos.selection.condensing.ib2 import IB2 as IB2
    from vecinos.selection.condensing.ib3 import IB3 as IB3
    from vecinos.selection.condensing.reduced import ReducedNN as ReducedNN
    from vecinos.selection.condensing.selective import SelectiveNN as SelectiveNN
    from vecinos.selection.editing.all_knn import AllKNN as AllKNN
    from vecinos.selection.editing.holdout import HoldoutEditing as HoldoutEditing
    from vecinos.selection.editing.multiedit import Multiedit as Multiedit
    from vecinos.selection.editing.reject import RejectEditing as RejectEditing
    from vecinos.selection.editing.relabel import RelabelEditing as RelabelEditing
    from vecinos.selection.editing.repeated import RepeatedEditing as RepeatedEditing
    from vecinos.selection.editing.wilson import WilsonEditing as WilsonEditing
    from vecinos.similarity.recommender import ItemRecommender as ItemRecommender
    from vecinos.similarity.text_encoder import TextEncoder as TextEncoder
    from vecinos.similarity.text_index import TextIndex as TextIndex
    from vecinos.storage.files import load as load
    from vecinos.storage.files import save as save
    from vecinos.tables.table import Table as Table
    from vecinos.tables.table import read_table as read_table
    from vecinos.workflow.audit import audit as audit
    from vecinos.workflow.evaluation.evaluate import evaluate as evaluate
    from vecinos.workflow.evaluation.result import Evaluation as Evaluation
    from vecinos.workflow.fill import fill as fill
    from vecinos.workflow.index.table_index import TableIndex as TableIndex
    from vecinos.workflow.model.table_model import TableModel as TableModel
    from vecinos.workflow.recommender import TableRecommender as TableRecommender
    from vecinos.workflow.warmup import warmup as warmup

__version__ = "0.2.0"

# Names load on first use, so that the command line starts without Numba or scikit-learn.
_HOMES: dict[str, str] = {
    "KMeans": "cluster.kmeans",
    "choose_n_clusters": "cluster.cluster_count",
    "NearestNeighbors": "search.nearest_neighbors",
    "KNeighborsClassifier": "neighbors.classifier",
    "KNeighborsRegressor": "neighbors.regressor",
    "MinimumDistanceClassifier": "neighbors.minimum_distance",
    "choose_max_distance": "neighbors.tuning.max_distance",
    "choose_n_neighbors": "neighbors.tuning.n_neighbors",
    "KNeighborsTransformer": "search.graphs",
    "RadiusNeighborsTransformer": "search.graphs",
    "kneighbors_graph": "search.graphs",
    "radius_neighbors_graph": "search.graphs",
    "RadiusNeighborsClassifier": "neighbors.radius",
    "RadiusNeighborsRegressor": "neighbors.radius",
    "LocalOutlierFactor": "neighbors.outliers",
    "KNNImputer": "neighbors.imputer",
    "find_duplicates": "neighbors.duplicate_groups",
    "WilsonEditing": "selection.editing.wilson",
    "RepeatedEditing": "selection.editing.repeated",
    "AllKNN": "selection.editing.all_knn",
    "RelabelEditing": "selection.editing.relabel",
    "RejectEditing": "selection.editing.reject",
    "HoldoutEditing": "selection.editing.holdout",
    "Multiedit": "selection.editing.multiedit",
    "HartCondensing": "selection.condensing.hart",
    "ReducedNN": "selection.condensing.reduced",
    "SelectiveNN": "selection.condensing.selective",
    "IB2": "selection.condensing.ib2",
    "IB3": "selection.condensing.ib3",
    "FCNN": "selection.condensing.fcnn",
    "DROP3": "selection.condensing.drop3",
    "SelectedClassifier": "selection.classifier",
    "compare_selectors": "selection.compare",
    "ItemRecommender": "similarity.recommender",
    "TextEncoder": "similarity.text_encoder",
    "TextIndex": "similarity.text_index",
    "Table": "tables.table",
    "read_table": "tables.table",
    "TableModel": "workflow.model.table_model",
    "TableIndex": "workflow.index.table_index",
    "TableRecommender": "workflow.recommender",
    "evaluate": "workflow.evaluation.evaluate",
    "Evaluation": "workflow.evaluation.result",
    "audit": "workflow.audit",
    "fill": "workflow.fill",
    "warmup": "workflow.warmup",
    "InputError": "runtime.errors",
    "load": "storage.files",
    "save": "storage.files",
}

__all__ = list(_HOMES)

_released_names.install()


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'vecinos' has no attribute {name!r}")
    return getattr(import_module(f"vecinos.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
