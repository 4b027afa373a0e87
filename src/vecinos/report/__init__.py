"""The plots of the commands' reports, and others that show a method at work.

Every plot draws on `ax`, or on a new figure if none is given, and returns the axes. One with
several panels takes and returns a list, `axes`.
"""

from vecinos.report.clusters import animate_kmeans, plot_clusters, plot_kmeans, plot_kmeans_steps
from vecinos.report.curves import (
    plot_calibration,
    plot_error_by_k,
    plot_feature_weights,
    plot_inertia,
    plot_silhouette,
)
from vecinos.report.maps import plot_decision_regions, plot_neighbors, plot_voronoi
from vecinos.report.scores import plot_accuracy_by_storage, plot_confusion, plot_predictions
from vecinos.report.selection import plot_selection, plot_selection_stages

__all__ = [
    "animate_kmeans",
    "plot_accuracy_by_storage",
    "plot_calibration",
    "plot_clusters",
    "plot_confusion",
    "plot_decision_regions",
    "plot_error_by_k",
    "plot_feature_weights",
    "plot_inertia",
    "plot_kmeans",
    "plot_kmeans_steps",
    "plot_neighbors",
    "plot_predictions",
    "plot_selection",
    "plot_selection_stages",
    "plot_silhouette",
    "plot_voronoi",
]
