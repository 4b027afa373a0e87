"""Table 1 of Wilson & Martinez (2000), ours beside theirs.

    python -m benchmarks.wilson_martinez [--shuffles 10]

Their protocol: HVDM, 3-NN and 10-fold cross-validation. Their folds are unknown, so ours average
several shuffles. A cell is "accuracy % / kept %"; one outside the tolerance is marked with "*".
"""

import argparse
import warnings

import numpy as np
from sklearn.model_selection import KFold

from benchmarks.datasets import labelled
from vecinos import (
    DROP3,
    IB3,
    AllKNN,
    HartCondensing,
    KNeighborsClassifier,
    RepeatedEditing,
    WilsonEditing,
    compare_selectors,
)

METHODS = ("k-NN", "Wilson", "repeated", "All-kNN", "DROP3", "IB3", "Hart")
ACCURACY = {
    "iris": (94.00, 95.33, 95.33, 95.33, 95.33, 94.67, 90.00),
    "wine": (94.93, 94.93, 94.93, 94.93, 94.93, 91.50, 92.65),
    "glass": (73.83, 65.91, 64.00, 67.75, 65.02, 62.14, 68.14),
    "ionosphere": (84.62, 84.04, 84.04, 84.05, 87.75, 85.75, 82.93),
    "crx": (83.62, 85.36, 85.80, 85.07, 85.80, 86.09, 79.42),
}
KEPT = {
    "iris": (100, 94.74, 94.67, 93.78, 14.81, 19.78, 12.74),
    "wine": (100, 95.57, 95.57, 94.76, 16.11, 16.60, 14.30),
    "glass": (100, 70.82, 69.06, 65.89, 23.88, 33.80, 38.53),
    "ionosphere": (100, 84.24, 82.27, 82.18, 7.06, 14.59, 21.62),
    "crx": (100, 86.17, 85.64, 78.82, 5.46, 4.28, 24.15),
}
# Points of accuracy and of storage. Their IB3 and Hart are other variants, shown but not judged.
TOLERANCE = dict.fromkeys(METHODS[:5], (4, 3)) | {"repeated": (4, 6)}


def measure(name, shuffles):
    """Our mean accuracy and share kept, in per cent, for each of `METHODS`."""
    frame = labelled(name)
    X, y = frame[:, :-1], frame[:, -1]
    runs = []
    for seed in range(shuffles):
        hvdm = {"metric": "hvdm"}
        shuffled = {"shuffle": True, "random_state": seed, **hvdm}
        editors = [method(3, **hvdm) for method in (WilsonEditing, RepeatedEditing, AllKNN, DROP3)]
        folds = KFold(10, shuffle=True, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # glass loses classes
            three = KNeighborsClassifier(3, **hvdm)
            scores = compare_selectors(X, y, [None, *editors], cv=folds, classifier=three)
            # These two build their sets for 1-NN.
            scores += compare_selectors(
                X, y, [IB3(**shuffled), HartCondensing(**shuffled)], cv=folds
            )
        runs.append([(score.accuracy, score.kept) for score in scores])
    return 100 * np.mean(runs, axis=0)


def misses(name, ours):
    """The methods whose figures lie outside the tolerance."""
    gaps = np.abs(ours - np.transpose([ACCURACY[name], KEPT[name]]))
    by_method = dict(zip(METHODS, gaps, strict=True))
    return [method for method, allowed in TOLERANCE.items() if (by_method[method] > allowed).any()]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shuffles", type=int, default=10)
    shuffles = parser.parse_args().shuffles

    print("| data | |", " | ".join(METHODS), "|")
    print("| --- " * (len(METHODS) + 2) + "|")
    for name in ACCURACY:
        ours = measure(name, shuffles)
        theirs = zip(ACCURACY[name], KEPT[name], strict=True)
        print(f"| {name} | theirs |", _cells(theirs, []), "|")
        print("| | ours |", _cells(ours, misses(name, ours)), "|", flush=True)


def _cells(figures, marked):
    return " | ".join(
        f"{accuracy:.1f} / {kept:.1f}{'*' * (method in marked)}"
        for method, (accuracy, kept) in zip(METHODS, figures, strict=True)
    )


if __name__ == "__main__":
    main()
