import pickle

import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.spatial.distance import cdist

from benchmarks.selection_scale import clustered
from tests.reference import condensing as literal
from tests.reference.editing import wilson
from tests.selection.blocks import kept_in_any_blocks
from tests.selection.sets import KINDS, case, column
from vecinos import DROP3, FCNN, IB2, IB3, HartCondensing, ReducedNN, SelectiveNN
from vecinos.metrics.dense import DenseMetric
from vecinos.neighbors.representatives import representative
from vecinos.selection.condensing import euclidean_pass, set_cover
from vecinos.selection.condensing.associates import Associates
from vecinos.selection.pool import Pool

pytestmark = pytest.mark.filterwarnings("ignore:.*(keeps no row|would keep no row)")
every_kind = pytest.mark.parametrize("kind", KINDS)
consistent_methods = pytest.mark.parametrize(
    "method", [HartCondensing, ReducedNN, SelectiveNN, FCNN]
)
SETTINGS = [(0, ()), (1, ()), (2, (1,))]  # seed, protected classes
GATES = column([-13, -16, -19, -6, -4, -2, 0, 2, 4, 6, 13, 16, 19]), [1] * 3 + [2] * 7 + [1] * 3


def kept(selector, data):
    return selector.set_params(**data.arguments).fit(data.X, data.y).sample_indices_.tolist()


def always_kept(selector, data):
    return kept_in_any_blocks(selector.set_params(**data.arguments), data.X, data.y)


def usable(data, protect=()):
    aside = literal.conflicts(data.cells, data.D, data.y, protect)
    return [row for row, label in enumerate(data.y) if row not in aside or label in protect]


@every_kind
def test_hart_and_reduced_follow_the_literal_rules(kind):
    for seed, protect in SETTINGS:
        data = case(kind, seed)
        given = data.D, data.y, usable(data, protect)
        hart = HartCondensing(protect=protect)
        assert always_kept(hart, data) == literal.hart(*given, protect)
        assert hart.conflicts_.tolist() == literal.conflicts(data.cells, data.D, data.y, protect)
        assert always_kept(ReducedNN(protect=protect), data) == literal.reduced(
            *given, "hart", protect
        )


@pytest.mark.parametrize(
    "distort",
    [
        lambda X: X + 1.7e9,
        lambda X: X * 1e-90,
        lambda X: X * 1e200,
        lambda X: X * np.logspace(-6, 6, X.shape[1]),
        lambda X: np.vstack([X[:1] + 1e7, X[1:]]),
        lambda X: np.round(X) + 1e-9 * X,
    ],
    ids=["offset", "tiny", "huge", "units", "outlier", "near ties"],
)
def test_rounding_in_the_screen_loses_no_nearest_kept_row(distort):
    random = np.random.default_rng(0)
    for width, weights in (2, None), (19, random.choice([0, 0.3, 40], 19)):
        X, y = distort(random.normal(size=(200, width))), random.integers(3, size=200)
        hart = HartCondensing(feature_weights=weights).fit(X, y)
        D = hart.metric_.pairwise(X, X)
        assert hart.sample_indices_.tolist() == literal.hart(D, y, list(range(200)), ())


@every_kind
def test_reduction_from_all_rows_follows_the_literal_rule(kind):
    for seed, protect in SETTINGS:
        data = case(kind, seed)
        expected = literal.reduced(data.D, data.y, range(len(data.y)), "all", protect)
        assert always_kept(ReducedNN("all", protect=protect), data) == expected


@every_kind
def test_reduction_by_a_vote_follows_the_literal_rule(kind):
    for (seed, protect), k in zip(SETTINGS, (3, 4, 2), strict=True):
        data = case(kind, seed, n=50)
        expected = literal.reduced_by_vote(data.D, data.y, k, protect)
        assert always_kept(ReducedNN("all", n_neighbors=k, protect=protect), data) == expected


@every_kind
def test_drop3_follows_the_literal_rule(kind):
    for (seed, protect), k in zip(SETTINGS, (3, 1, 2), strict=True):
        data = case(kind, seed, n=90)
        ours = always_kept(DROP3(k, protect=protect), data)
        assert ours == literal.drop3(data.D, data.y, k, protect)
        assert set(ours) <= set(wilson(data.D, data.y, k, protect))


@every_kind
def test_fcnn_follows_the_literal_rule(kind):
    for seed, protect in SETTINGS:
        data, selector = case(kind, seed), FCNN(protect=protect)
        ours, rows = always_kept(selector, data), np.array(usable(data, protect))
        prepared = selector.metric_.prepare(data.X)
        classes = [rows[data.y[rows] == label] for label in set(data.y[rows])]
        seeds = [own[representative(selector.metric_, prepared[own], 1)] for own in classes]
        assert ours == literal.fcnn(data.D, data.y, rows.tolist(), seeds, protect)


def test_fcnn_starts_from_the_rows_nearest_the_means():
    selector = FCNN().fit(column([0, 1, 5, 100, 108, 109]), list("aaabbb"))
    assert selector.sample_indices_.tolist() == [1, 4]


@every_kind
@pytest.mark.parametrize("k", [1, 3])
def test_ib2_follows_the_literal_rule(kind, k):
    for seed, protect in SETTINGS:
        data = case(kind, seed)
        assert always_kept(IB2(k, protect=protect), data) == literal.ib2(data.D, data.y, k, protect)


@every_kind
def test_ib3_follows_the_literal_rule_given_the_same_draws(kind):
    for seed, protect in SETTINGS:
        data = case(kind, seed, n=200)
        draws = np.random.default_rng(np.random.RandomState(seed).randint(2**31 - 1)).random(200)
        expected = literal.ib3(data.D, data.y, draws, protect=protect)
        assert always_kept(IB3(random_state=seed, protect=protect), data) == expected


def test_the_interval_that_ib3_is_checked_against():
    assert literal.interval(8, 10, 0.9) == pytest.approx((0.665743, 0.889298), abs=1e-6)


@pytest.mark.parametrize("kind", ["grid", "sparse", "sorted"])
@pytest.mark.parametrize("selector", [IB2(), IB2(3), IB3(random_state=0)], ids=repr)
def test_chunks_give_the_result_of_one_fit(selector, kind):
    data = case(kind, 3, n=300)
    y = np.array(["late", "b", "a"])[data.y]
    y[:3] = "late"  # so that classes turn up later, and sort before those known
    whole = selector.set_params(**data.arguments).fit(data.X, y).sample_indices_
    selector = type(selector)(**selector.get_params())
    for part in np.split(np.arange(300), [1, 2, 10, 150, 151]):
        selector = pickle.loads(pickle.dumps(selector.partial_fit(data.X[part], y[part])))
    np.testing.assert_array_equal(selector.sample_indices_, whole)


def test_a_bad_chunk_leaves_the_stream_as_it_was():
    selector = IB2().partial_fit(GATES[0][:5], GATES[1][:5])
    with pytest.raises(ValueError, match="NaN"):
        selector.partial_fit([[np.nan]], [0])
    with pytest.raises(ValueError, match="do not go with"):
        selector.partial_fit([[1]], ["a"])
    assert selector.partial_fit(GATES[0][5:], GATES[1][5:]).sample_indices_.tolist() == [0, 3, 10]
    assert selector.classes_.tolist() == [1, 2]


@pytest.mark.parametrize("method", [HartCondensing, ReducedNN, IB2])
def test_shuffling_is_the_same_rule_on_permuted_rows(method):
    data, order = case("smooth", 0), np.random.RandomState(7).permutation(130)
    expected = order[method().fit(data.X[order], data.y[order]).sample_indices_]
    assert kept(method(shuffle=True, random_state=7), data) == sorted(expected)


@every_kind
@consistent_methods
def test_consistent_methods_are_consistent_outside_their_conflicts(method, kind):
    for seed, protect in SETTINGS:
        data, selector = case(kind, seed + 10), method(protect=protect)
        chosen = kept(selector, data)
        others = np.setdiff1d(np.arange(len(data.y)), selector.conflicts_)
        assert literal.are_right(data.D, data.y, others, chosen).all()


@pytest.mark.parametrize("kind", ["smooth", "grid", "copies"])
def test_reduced_lies_within_hart_and_has_no_member_to_spare(kind):
    data = case(kind, 20, n=400)
    reduced, rows = kept(ReducedNN(), data), usable(data)
    assert set(reduced) <= set(kept(HartCondensing(), data))
    for member in reduced:
        assert not literal.are_right(data.D, data.y, rows, [*set(reduced) - {member}]).all()


@consistent_methods
def test_identical_rows_follow_their_majority_or_else_the_first(method):
    selector = method().fit(column([0, 0, 0, 5, 5, -0.0, 9]), list("abbbacc"))
    assert selector.conflicts_.tolist() == [0, 4, 5]


@consistent_methods
def test_different_rows_at_distance_zero_are_both_set_aside(method):
    selector = method(metric="cosine").fit([[1, 0], [2, 0], [0, 1], [-1, 0]], list("abab"))
    assert selector.conflicts_.tolist() == [0, 1]
    assert selector.sample_indices_.tolist() == [2, 3]


def test_gates_example():
    for method in (HartCondensing, ReducedNN):
        assert method().fit_resample(*GATES)[0].ravel().tolist() == [-13, -6, 4, 13]
    assert len(SelectiveNN().fit(*GATES).sample_indices_) == 3


@every_kind
def test_selective_is_as_small_as_brute_force_finds(kind):
    for seed in range(4):
        data, selector = case(kind, seed, n=33), SelectiveNN()
        chosen, rows = kept(selector, data), usable(data)
        assert selector.optimal_
        assert literal.is_selective(data.D, data.y, rows, chosen)
        assert len(chosen) == literal.smallest_selective_size(data.D, data.y, rows)


def overlapping_clouds():
    y = np.arange(500) % 2
    X = np.random.default_rng(1).normal(size=(500, 12)) + 1.5 * y[:, None]
    D = cdist(X, X)
    return X, y, np.where(y[:, None] != y, D, np.inf).min(axis=1, keepdims=True) > D


def test_reductions_keep_the_minimum_where_greedy_misses_it():
    X, y, serves = overlapping_clouds()
    ones, rows = np.ones(500), optimize.LinearConstraint(sparse.csr_array(serves * 1.0), lb=1)
    smallest = optimize.milp(ones, integrality=ones, constraints=rows).fun
    exact, hurried = SelectiveNN().fit(X, y), SelectiveNN(time_limit=0).fit(X, y)
    assert (exact.optimal_, hurried.optimal_) == (True, False)
    assert len(exact.sample_indices_) == round(smallest) < len(hurried.sample_indices_)
    assert serves[:, exact.sample_indices_].any(axis=1).all()
    assert serves[:, hurried.sample_indices_].any(axis=1).all()


def test_a_cover_too_large_for_the_solver_is_greedy_and_says_so(monkeypatch):
    monkeypatch.setattr(set_cover, "_MOST_PAIRS", 10)
    X, y, serves = overlapping_clouds()
    selector = SelectiveNN().fit(X, y)
    assert not selector.optimal_
    assert serves[:, selector.sample_indices_].any(axis=1).all()


def test_selective_refuses_a_large_class_before_measuring_anything():
    def never(a, b):
        raise AssertionError("a distance was measured")

    y = np.repeat(["big", "small"], [20_001, 5])
    with pytest.raises(ValueError, match="20,000 rows a class, but class 'big' has 20,001"):
        SelectiveNN(metric=never).fit(np.zeros((len(y), 1)), y)


@pytest.mark.parametrize(
    "selector", [DROP3(), ReducedNN("all"), ReducedNN("all", n_neighbors=3)], ids=repr
)
@pytest.mark.parametrize("spacing", [0, 1])
def test_sorted_or_identical_rows_do_not_make_removal_quadratic(selector, spacing, monkeypatch):
    searches, nearest = [], Pool.nearest

    def counted(self, queries, *arguments, **keywords):
        searches.append(len(queries))
        return nearest(self, queries, *arguments, **keywords)

    monkeypatch.setattr(Pool, "nearest", counted)
    y = np.repeat([0, 1], 3000)
    selector.fit(column(spacing * np.arange(6000) + 5000 * y), y)
    assert sum(searches) < 30 * len(y)


@pytest.mark.parametrize("selector", [HartCondensing(), IB2(3), IB3(random_state=0)], ids=repr)
def test_sequential_methods_measure_only_small_blocks(selector, monkeypatch):
    sizes, pairwise = [], DenseMetric.pairwise

    def measured(self, queries, rows):
        sizes.append(len(queries) * len(rows))
        return pairwise(self, queries, rows)

    monkeypatch.setattr(DenseMetric, "pairwise", measured)
    monkeypatch.setattr(euclidean_pass, "_BUDGET", 0)
    random = np.random.default_rng(0)
    selector.fit(random.random((5000, 2)), random.integers(0, 2, 5000))
    assert max(sizes) < 5000**2 / 100


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (ReducedNN("none"), "start must be one of"),
        (ReducedNN(n_neighbors=3), "n_neighbors=3 needs start='all'"),
        (HartCondensing(shuffle="no"), "shuffle must be True or False"),
        (SelectiveNN(time_limit=-1), "time_limit"),
        (IB2(1.5), "n_neighbors"),
        (IB3(z_drop=-1), "z_drop"),
        (DROP3(0), "n_neighbors"),
    ],
)
def test_bad_parameters_are_named(selector, message):
    with pytest.raises(ValueError, match=message):
        selector.fit(*GATES)


@pytest.mark.parametrize("selector", [DROP3(), ReducedNN("all")], ids=repr)
def test_removal_among_noisy_clusters_takes_few_searches(selector, monkeypatch):
    filled, fill = [], Associates._fill
    monkeypatch.setattr(
        Associates, "_fill", lambda *given: filled.append(len(given[1])) or fill(*given)
    )
    X, y = clustered(8000, n_centres=6, n_classes=3)
    selector.fit(X, y)
    assert len(filled) < 150
    assert sum(filled) < 3 * len(y)
