# The public names. `__init__.py` imports each on first use.
from .cluster.cluster_count import choose_n_clusters as choose_n_clusters
from .cluster.kmeans import KMeans as KMeans
from .neighbors.classifier import KNeighborsClassifier as KNeighborsClassifier
from .neighbors.duplicate_groups import find_duplicates as find_duplicates
from .neighbors.imputer import KNNImputer as KNNImputer
from .neighbors.learned.estimators import LearnedNeighborsClassifier as LearnedNeighborsClassifier
from .neighbors.learned.estimators import LearnedNeighborsRegressor as LearnedNeighborsRegressor
from .neighbors.minimum_distance import (
    MinimumDistanceClassifier as MinimumDistanceClassifier,
)
from .neighbors.outliers import LocalOutlierFactor as LocalOutlierFactor
from .neighbors.radius import RadiusNeighborsClassifier as RadiusNeighborsClassifier
from .neighbors.radius import RadiusNeighborsRegressor as RadiusNeighborsRegressor
from .neighbors.regressor import KNeighborsRegressor as KNeighborsRegressor
from .neighbors.tuning.max_distance import choose_max_distance as choose_max_distance
from .neighbors.tuning.n_neighbors import choose_n_neighbors as choose_n_neighbors
from .runtime.errors import InputError as InputError
from .search.graphs import KNeighborsTransformer as KNeighborsTransformer
from .search.graphs import RadiusNeighborsTransformer as RadiusNeighborsTransformer
from .search.graphs import kneighbors_graph as kneighbors_graph
from .search.graphs import radius_neighbors_graph as radius_neighbors_graph
from .search.nearest_neighbors import NearestNeighbors as NearestNeighbors
from .selection.classifier import SelectedClassifier as SelectedClassifier
from .selection.compare import compare_selectors as compare_selectors
from .selection.condensing.drop3 import DROP3 as DROP3
from .selection.condensing.fcnn import FCNN as FCNN
from .selection.condensing.hart import HartCondensing as HartCondensing
from .selection.condensing.ib2 import IB2 as IB2
from .selection.condensing.ib3 import IB3 as IB3
from .selection.condensing.reduced import ReducedNN as ReducedNN
from .selection.condensing.selective import SelectiveNN as SelectiveNN
from .selection.editing.all_knn import AllKNN as AllKNN
from .selection.editing.holdout import HoldoutEditing as HoldoutEditing
from .selection.editing.multiedit import Multiedit as Multiedit
from .selection.editing.reject import RejectEditing as RejectEditing
from .selection.editing.relabel import RelabelEditing as RelabelEditing
from .selection.editing.repeated import RepeatedEditing as RepeatedEditing
from .selection.editing.wilson import WilsonEditing as WilsonEditing
from .similarity.recommender import ItemRecommender as ItemRecommender
from .similarity.text_encoder import TextEncoder as TextEncoder
from .similarity.text_index import TextIndex as TextIndex
from .storage.files import load as load
from .storage.files import save as save
from .tables.table import Table as Table
from .tables.table import read_table as read_table
from .workflow.audit import audit as audit
from .workflow.evaluation.evaluate import evaluate as evaluate
from .workflow.evaluation.result import Evaluation as Evaluation
from .workflow.fill import fill as fill
from .workflow.index.table_index import TableIndex as TableIndex
from .workflow.model.table_model import TableModel as TableModel
from .workflow.recommender import TableRecommender as TableRecommender
from .workflow.warmup import warmup as warmup
from .workflow.worked import trace as trace

__version__: str
__all__: list[str]
