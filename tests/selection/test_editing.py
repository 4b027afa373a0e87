import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.reference import editing as literal
from tests.selection.blocks import kept_in_any_blocks
from tests.selection.sets import KINDS, case, column
from vecinos import (
    AllKNN,
    HoldoutEditing,
    KNeighborsClassifier,
    Multiedit,
    RejectEditing,
    RelabelEditing,
    RepeatedEditing,
    WilsonEditing,
)
from vecinos.selection.editing import base

pytestmark = pytest.mark.filterwarnings("ignore:.*(keeps no row|stopped early|would keep no row)")
every_kind = pytest.mark.parametrize("kind", KINDS)
SETTINGS = [(0, 3, ()), (1, 1, ()), (2, 4, (1,))]  # seed, k, protected classes


def kept(selector, data):
    return selector.set_params(**data.arguments).fit(data.X, data.y).sample_indices_.tolist()


def always_kept(selector, data):
    return kept_in_any_blocks(selector.set_params(**data.arguments), data.X, data.y)


def labelled(selector, data):
    _, labels = selector.set_params(**data.arguments).fit_resample(data.X, data.y)
    return dict(zip(selector.sample_indices_.tolist(), labels.tolist(), strict=True))


@every_kind
@pytest.mark.parametrize(
    ("method", "rule"),
    [
        (WilsonEditing, literal.wilson),
        (RepeatedEditing, literal.repeated),
        (AllKNN, literal.all_knn),
    ],
)
def test_votes_follow_the_literal_rules(method, rule, kind):
    for seed, k, protect in SETTINGS:
        data = case(kind, seed)
        assert kept(method(k, protect=protect), data) == rule(data.D, data.y, k, protect)


@every_kind
@pytest.mark.parametrize(("k", "votes", "protect"), [(5, 3, ()), (4, 3, (1,)), (1, 1, ())])
def test_relabelling_follows_the_literal_rule(kind, k, votes, protect):
    data = case(kind, k)
    ours = labelled(RelabelEditing(k, min_votes=votes, protect=protect), data)
    assert ours == literal.relabel(data.D, data.y, k, votes, protect)


@every_kind
@pytest.mark.parametrize(("rejected", "mark"), [("drop", None), ("mark", -1)])
def test_rejection_follows_the_literal_rule(kind, rejected, mark):
    for k, votes, protect in [(5, 4, ()), (5, 2, (1,))]:
        data = case(kind, votes)
        ours = labelled(RejectEditing(k, min_votes=votes, rejected=rejected, protect=protect), data)
        assert ours == literal.reject(data.D, data.y, k, votes, mark, protect)


@every_kind
def test_random_splits_follow_the_literal_rules_given_the_same_draws(kind):
    for seed, k, protect in SETTINGS:
        data, n_blocks = case(kind, seed), 2 + seed
        shared = {"n_blocks": n_blocks, "protect": protect}
        holdout = literal.holdout(data.D, data.y, np.random.RandomState(seed), k, **shared)
        assert always_kept(HoldoutEditing(k, random_state=seed, **shared), data) == holdout
        multiedit = literal.multiedit(data.D, data.y, np.random.RandomState(seed), **shared)
        assert always_kept(Multiedit(random_state=seed, **shared), data) == multiedit


@pytest.mark.parametrize("kind", ["smooth", "grid", "copies"])
@pytest.mark.parametrize("seed", range(3))
class TestInvariants:
    def test_wilson_drops_the_leave_one_out_errors(self, kind, seed):
        data = case(kind, seed)
        predicted = KNeighborsClassifier(3).fit(data.X, data.y).predict(None)
        assert kept(WilsonEditing(), data) == np.flatnonzero(predicted == data.y).tolist()

    def test_repeated_editing_is_idempotent_and_within_wilson(self, kind, seed):
        data = case(kind, seed)
        X, y = RepeatedEditing().fit_resample(data.X, data.y)
        assert len(RepeatedEditing().fit(X, y).sample_indices_) == len(y)
        assert set(kept(RepeatedEditing(), data)) <= set(kept(WilsonEditing(), data))

    def test_all_knn_is_the_intersection_of_wilsons(self, kind, seed):
        data = case(kind, seed)
        wilsons = [set(kept(WilsonEditing(k), data)) for k in (1, 2, 3, 4)]
        assert set(kept(AllKNN(4), data)) == set.intersection(*wilsons)

    def test_a_unanimous_group_relabels_nothing(self, kind, seed):
        data = case(kind, seed)
        result = labelled(RelabelEditing(min_votes=5), data)
        assert list(result.values()) == data.y[list(result)].tolist()

    def test_rejection_is_nested_in_its_threshold(self, kind, seed):
        data = case(kind, seed)
        sets = [set(kept(RejectEditing(min_votes=votes), data)) for votes in range(1, 6)]
        assert all(stricter <= laxer for laxer, stricter in pairwise(sets))

    def test_more_passes_of_multiedit_never_bring_a_row_back(self, kind, seed):
        data = case(kind, seed)
        one_pass = set(kept(HoldoutEditing(1, random_state=seed), data))
        sets = [set(kept(Multiedit(patience=n, random_state=seed), data)) for n in (1, 5)]
        assert sets[1] <= sets[0] <= one_pass


def test_a_row_is_left_out_by_index_not_by_distance():
    selector = WilsonEditing(1).fit(column([0, 0, 5, 6, 20, 21]), [0, 1, 0, 0, 1, 1])
    assert selector.sample_indices_.tolist() == [2, 3, 4, 5]


def test_suspects_come_worst_first_with_the_label_that_their_neighbours_support():
    X, y = column([0, 1, 2, 3.5, 3.9, 20, 21, 22, 23]), list("aaabbccac")
    suspects = WilsonEditing().fit(X, y).suspects_
    assert suspects.tolist() == [(7, "c", 1.0), (2, "b", 2 / 3), (3, "a", 2 / 3), (4, "a", 2 / 3)]
    assert list(pd.DataFrame(suspects)) == ["row", "label", "share"]


def test_equal_votes_are_ordered_by_the_distance_to_the_own_class_over_that_to_any():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 3)), rng.choice(4, 200, p=[0.5, 0.4, 0.07, 0.03])
    suspects = WilsonEditing(protect=[3]).fit(X, y).suspects_

    def ratio(row):
        distances, labels = np.delete(np.linalg.norm(X - X[row], axis=1), row), np.delete(y, row)
        own = np.sort(distances[labels == y[row]])[:10]
        return own.mean() / np.sort(distances)[: len(own)].mean()

    keys = [(share, ratio(row)) for row, _, share in suspects.tolist()]
    assert len(keys) > 50
    assert keys == sorted(keys, reverse=True)


def test_suspects_are_ranked_once_when_read_and_on_the_rows_as_they_were(monkeypatch):
    rng, calls, doubts_of = np.random.default_rng(0), [], base.doubts_of
    X, y = rng.normal(size=(200, 3)), rng.integers(0, 3, 200)
    monkeypatch.setattr(base, "doubts_of", lambda *given: calls.append(1) or doubts_of(*given))
    waiting = WilsonEditing().fit(X, y)
    assert not calls
    monkeypatch.setattr(base, "_MOST_CELLS_HELD", X.size - 1)
    at_once = WilsonEditing().fit(X, y)
    assert len(calls) == 1
    X[:], y[:] = X[::-1], 0
    pickled = pickle.dumps(waiting)
    assert pickled == pickle.dumps(at_once)
    for editor in waiting, pickle.loads(pickled):
        assert editor.suspects_.tolist() == at_once.suspects_.tolist()
    assert len(calls) == 2


def test_an_iterator_of_protected_classes_is_refused_rather_than_used_up():
    with pytest.raises(ValueError, match="protect lists"):
        WilsonEditing(protect=iter("a")).fit(column([0, 1, 2, 3]), list("abbb"))


def test_rows_that_merely_lack_support_are_the_last_suspects():
    X, y = column([0, 1, 2, 3, 9, 50, 51, 52, 53]), list("aaababbbb")
    suspects = RejectEditing(3, min_votes=3).fit(X, y).suspects_
    assert suspects[0].tolist() == (3, "a", 1.0)
    assert suspects.share[1:].tolist() == [2 / 3] * 4


@pytest.mark.parametrize(
    "selector",
    [
        WilsonEditing(),
        RepeatedEditing(),
        AllKNN(),
        RelabelEditing(),
        RejectEditing(rejected="mark"),
        HoldoutEditing(random_state=0),
        Multiedit(random_state=0),
    ],
    ids=repr,
)
def test_suspects_are_exactly_the_rows_dropped_or_relabelled(selector):
    data = case("grid", 5)
    result = labelled(selector, data)
    changed = [row for row, label in enumerate(data.y) if result.get(row) != label]
    assert sorted(selector.suspects_.row) == changed
    contradicted = selector.suspects_[selector.suspects_.label != data.y[selector.suspects_.row]]
    assert contradicted.row.tolist() == selector.suspects_.row[: len(contradicted)].tolist()
    assert (np.diff(contradicted.share) <= 0).all()


NOISY = column([0, 1, 2, 3, 4, 10, 11, 12]), list("aabaabbb")


@pytest.mark.parametrize(
    "container",
    [
        np.array,
        lambda y: np.array(y, object),
        lambda y: pd.Series(y, index=range(10, 18), name="kind"),
        lambda y: pd.Series(y, index=range(10, 18), dtype="category"),
        lambda y: pl.Series("kind", y),
        lambda y: pl.Series("kind", y, dtype=pl.Enum(["b", "a"])),
    ],
)
def test_new_labels_go_back_in_the_callers_container(container):
    X, y = NOISY[0], container(NOISY[1])
    _, relabelled = RelabelEditing().fit_resample(X, y)
    assert (type(relabelled), relabelled.dtype) == (type(y), y.dtype)
    assert list(relabelled) == list("aaaaabbb")

    _, marked = RejectEditing(2, min_votes=2, rejected="mark").fit_resample(X, y)
    assert type(marked) is type(y)
    assert list(marked) == ["rejected"] * 4 + ["b"] * 3
    assert list(y) == NOISY[1]
    if isinstance(y, pd.Series):
        assert relabelled.index.equals(y.index)
        assert marked.index.tolist() == [10, 11, 13, 14, 15, 16, 17]


def test_unsigned_labels_can_be_marked():
    y = np.array([0, 0, 1, 0, 0, 1, 1, 1], np.uint8)
    _, marked = RejectEditing(2, min_votes=2, rejected="mark").fit_resample(NOISY[0], y)
    assert marked.tolist() == [-1] * 4 + [1] * 3


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (WilsonEditing(0), "n_neighbors must be an integer"),
        (RelabelEditing(6), "majority of n_neighbors=6, from 4 to 6"),
        (RejectEditing(3), "min_votes=4 is more than n_neighbors=3"),
        (RejectEditing(rejected="keep"), "rejected must be one of"),
        (RejectEditing(rejected="mark", reject_label="a"), "also a class"),
        (HoldoutEditing(n_blocks=1), "at least 2"),
        (HoldoutEditing(n_blocks=9), "n_blocks=9 needs as many rows"),
        (Multiedit(patience=0), "patience"),
    ],
)
def test_bad_parameters_are_named(selector, message):
    with pytest.raises(ValueError, match=message):
        selector.fit(*NOISY)


def test_multiedit_stops_with_a_warning_when_blocks_get_small():
    with pytest.warns(UserWarning, match="stopped early with 8 rows"):
        assert len(Multiedit().fit(*NOISY).sample_indices_) == 8


def test_a_mark_that_a_typed_column_cannot_hold_is_refused():
    X, y = column(range(16)), pl.Series([True] * 8 + [False] * 8)
    with pytest.raises(ValueError, match="reject_label"):
        RejectEditing(rejected="mark", reject_label="?").fit_resample(X, y)
