"""The estimators on Dask arrays, for data beyond one machine.

They run on the active `dask.distributed` client, or else on Dask's local scheduler. Each chunk of
the training rows becomes an object that stays on its worker: a `shards.Shard` for search, a
`points.Chunk` for k-means. What such an object builds (an index, bounds) only saves time, and no
task's result depends on it. So Dask is free to move, spill or recompute any of them.

`chunks` checks the input, `tasks` builds graphs, `corpus` routes queries through the shards, and
each estimator's namesake decides on the `Neighborhoods` that come back.
"""

from importlib.util import find_spec

if find_spec("dask") is None or find_spec("distributed") is None:
    raise ImportError("vecinos.distributed needs Dask: install the extra 'distributed'")

from vecinos.distributed.classifier import KNeighborsClassifier
from vecinos.distributed.editing import WilsonEditing
from vecinos.distributed.kmeans import KMeans
from vecinos.distributed.regressor import KNeighborsRegressor
from vecinos.distributed.search import NearestNeighbors

__all__ = [
    "KMeans",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "NearestNeighbors",
    "WilsonEditing",
]
