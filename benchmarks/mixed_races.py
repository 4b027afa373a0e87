"""Tables of numbers and categories, M1, beside a Euclidean search of their one-hot columns."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn import neighbors

import vecinos
from benchmarks.race import Race, installed
from benchmarks.search_races import CHECKED_QUERIES
from vecinos.metrics.fitting import Distance

K = 10
N_ROWS, N_QUERIES, N_NUMBERS = 50_000, 10_000, 6
LEVELS = (2, 3, 4, 5, 6, 8, 10, 12)


def mixed_table(missing):
    """Independent columns, and three classes that depend a little on each."""
    rng, count = np.random.default_rng(0), N_ROWS + N_QUERIES
    numbers = rng.standard_normal((count, N_NUMBERS))
    codes = [rng.integers(levels, size=count) for levels in LEVELS]
    score = numbers.sum(axis=1) + sum(rng.standard_normal(c.max() + 1)[c] for c in codes)
    columns = [*numbers.T, *map(pd.Categorical, codes)]
    table = pd.DataFrame({f"x{at}": column for at, column in enumerate(columns)})
    return table.mask(rng.random(table.shape) < missing), pd.qcut(score, 3, labels=False)


def m1(metric, missing):
    """The peers are handed their columns ready made. We start from the data frame."""
    table, classes = mixed_table(missing)
    X, y, Q = table[:N_ROWS], classes[:N_ROWS], table[N_ROWS:]
    one_hot = pd.get_dummies(table).to_numpy(np.float32, na_value=0, copy=True).copy(order="C")

    def ours():
        return vecinos.KNeighborsClassifier(K, metric=metric).fit(X, y).kneighbors(Q)

    def peer(module):
        model = module.NearestNeighbors(n_neighbors=K, algorithm="brute")
        return model.fit(one_hot[:N_ROWS]).kneighbors(one_hot[N_ROWS:])

    def intelex():
        import sklearnex.neighbors

        return peer(sklearnex.neighbors)

    def check(answer, _):
        some = np.linspace(0, N_QUERIES - 1, CHECKED_QUERIES).astype(int)
        fitted = Distance(metric).fit(X, y)
        truth = fitted.pairwise(fitted.prepare(Q.iloc[some]), fitted.prepare(X))
        np.testing.assert_array_equal(answer[0][some], np.sort(truth)[:, :K])
        np.testing.assert_array_equal(answer[1][some], np.argsort(truth, kind="stable")[:, :K])

    title = f"{metric}, 50,000 rows of 6 numbers and 8 categories, {missing:.0%} missing"
    peers = installed(sklearnex=intelex, sklearn=partial(peer, neighbors))
    return Race(title, 1.5, ours, peers, check, X.memory_usage().sum())


RACES = {
    f"M1-{metric}{suffix}": partial(m1, metric, missing)
    for metric in ("heom", "gower", "hvdm")
    for suffix, missing in (("", 0.0), ("-missing", 0.05))
}
