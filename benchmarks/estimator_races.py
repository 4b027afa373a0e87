"""Outliers (O1) and imputation (I1)."""

import numpy as np
from sklearn import decomposition, impute, neighbors

import vecinos
from benchmarks.datasets import fashion_mnist, table
from benchmarks.race import Race, installed


def o1():
    X = np.ascontiguousarray(
        decomposition.PCA(50, random_state=0).fit_transform(fashion_mnist()[0])
    )

    def factors(estimator):
        return estimator(n_jobs=-1).fit(X).negative_outlier_factor_

    def intelex():
        from sklearnex.neighbors import LocalOutlierFactor

        return factors(LocalOutlierFactor)

    def check(ours, theirs):
        # The peers' float32 distances swap a few last neighbours.
        assert np.isclose(ours, theirs["sklearn"], rtol=1e-3).mean() > 0.99

    peers = installed(sklearnex=intelex, sklearn=lambda: factors(neighbors.LocalOutlierFactor))
    title = "`LocalOutlierFactor`, Fashion-MNIST on 50 principal components"
    return Race(title, 8, lambda: factors(vecinos.LocalOutlierFactor), peers, check, X.nbytes)


def i1():
    whole = table("letter.csv", np.float64)[0]
    missing = np.random.default_rng(0).random(whole.shape) < 0.1
    X = np.where(missing, np.nan, whole)

    def check(ours, theirs):
        # Equally distant donors are common here, and scikit-learn takes any of them.
        for row, at in np.argwhere(missing)[::300]:
            distances = np.nanmean(np.square(X - X[row]), axis=1)[~missing[:, at]]
            values, last = X[~missing[:, at], at], np.sort(distances)[4]
            is_tied = np.isclose(distances, last, rtol=1e-12)
            nearer, tied = values[(distances < last) & ~is_tied], np.sort(values[is_tied])
            rest, count = round(5 * ours[row, at] - nearer.sum()), 5 - len(nearer)
            assert tied[:count].sum() <= rest <= tied[-count:].sum()
        errors = (
            np.sqrt(np.square(each - whole)[missing].mean()) for each in (ours, theirs["sklearn"])
        )
        return "RMS error {:.3f}, scikit-learn's {:.3f}".format(*errors)

    # scikit-learn-intelex has no imputer.
    peers = {"sklearn": lambda: impute.KNNImputer().fit_transform(X)}
    title = "`KNNImputer`, letter with 10% of its cells missing"
    return Race(title, 15, lambda: vecinos.KNNImputer().fit_transform(X), peers, check, X.nbytes)


RACES = {"O1": o1, "I1": i1}
