"""The k-NN column of table 1 in Wilson and Martinez (2000): HVDM, k=3, ten folds."""

import pytest
from sklearn.model_selection import RepeatedKFold, cross_val_score

from vecinos import KNeighborsClassifier

ACCURACY = {"iris": 94.00, "wine": 94.93, "glass": 73.83, "ionosphere": 84.62, "crx": 83.62}


@pytest.mark.parametrize("name", ACCURACY)
def test_accuracy_is_within_four_points(uci_table, name):
    X, y = uci_table.drop("class"), uci_table["class"]
    folds = RepeatedKFold(n_splits=10, n_repeats=3, random_state=0)  # theirs are not known
    accuracy = 100 * cross_val_score(KNeighborsClassifier(3, metric="hvdm"), X, y, cv=folds).mean()
    assert accuracy == pytest.approx(ACCURACY[name], abs=4)
