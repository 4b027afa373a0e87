"""A selector written in one file works in fit, in saving and on the command line."""

from dataclasses import dataclass

import pytest

from vecinos import SelectedClassifier, load, save
from vecinos.selection.base import METHODS, Selection, Selector
from vecinos.storage.estimator import KINDS


@pytest.fixture
def every_nth():
    @dataclass(eq=False, repr=False)
    class EveryNth(Selector, kind="nth"):
        step: int = 2

        def _select(self, training):
            return Selection.of(training, training.everyone[:: self.step])

    yield EveryNth
    del METHODS["nth"], KINDS["nth"]


def test_it_fits_and_is_saved(every_nth, blobs):
    X, y, queries, _ = blobs
    model = SelectedClassifier(every_nth(3)).fit(X, y)
    save(model, "model")
    assert load("model").selectors_[0].sample_indices_.tolist() == list(range(0, 90, 3))
    assert load("model").predict(queries).tolist() == model.predict(queries).tolist()


@pytest.mark.usefixtures("every_nth", "blobs")
def test_commands_know_it_and_its_arguments(shell):
    assert shell.table("select train.csv -m nth:step=3") == shell.read("train.csv")[::3]
    direct = shell.table("classify train.csv new.csv --select nth --save model.vecinos")
    assert shell.table("predict model.vecinos new.csv") == direct
