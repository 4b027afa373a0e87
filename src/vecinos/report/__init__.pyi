# The public names. `__init__.py` imports each on first use, and reads only relative imports.

from .clusters import animate_kmeans as animate_kmeans
from .clusters import plot_clusters as plot_clusters
from .clusters import plot_kmeans as plot_kmeans
from .clusters import plot_kmeans_steps as plot_kmeans_steps
from .curves import plot_calibration as plot_calibration
from .curves import plot_error_by_k as plot_error_by_k
from .curves import plot_feature_weights as plot_feature_weights
from .curves import plot_inertia as plot_inertia
from .curves import plot_silhouette as plot_silhouette
from .maps import plot_decision_regions as plot_decision_regions
from .maps import plot_neighbors as plot_neighbors
from .maps import plot_voronoi as plot_voronoi
from .scores import plot_accuracy_by_storage as plot_accuracy_by_storage
from .scores import plot_confusion as plot_confusion
from .scores import plot_predictions as plot_predictions
from .selection import plot_selection as plot_selection
from .selection import plot_selection_stages as plot_selection_stages
