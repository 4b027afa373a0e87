from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist


@pytest.fixture(scope="session")
def grid():
    """Rows and queries on a small grid, so that duplicates and ties of every kind abound."""
    rng = np.random.default_rng(0)
    X, queries = rng.integers(6, size=(70, 2)), rng.integers(-1, 8, size=(50, 2))
    X[rng.choice(70, 12, replace=False)] = 2
    return SimpleNamespace(
        X=X,
        queries=queries,
        y=rng.permutation(np.repeat([10, 20, 30, 40], [30, 22, 15, 3])),
        values=rng.normal(size=(70, 2)),
        row_weights=rng.choice([0, 0.1, 0.3, 1, 2], 70),
        groups=rng.integers(6, size=70),
        to_rows=cdist(queries, X),
        between=cdist(X, X),
        others=~np.eye(70, dtype=bool),
    )
