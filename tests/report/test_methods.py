"""The figures that show a method at work draw what the method's literal rule gives."""

import numpy as np
import pytest
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

import vecinos
from vecinos import KMeans, KNeighborsClassifier, report
from vecinos.cluster.steps import kmeans_steps
from vecinos.report import style

X, y = make_blobs(60, centers=[[0, 0], [3, 1], [1, 3]], random_state=1)
START = np.array([[-1.0, -1], [0, -2], [5, 4]])


@pytest.fixture
def ax():
    return Figure().add_subplot()


def only(ax, kind):
    (found,) = (artist for artist in ax.collections if isinstance(artist, kind))
    return found


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def stars(ax):
    (found,) = (artist for artist in ax.collections if artist.get_zorder() == 4)
    return np.asarray(found.get_offsets())


def literal_lloyd(rows, centres):
    while True:
        labels = cdist(rows, centres).argmin(axis=1)
        yield centres, labels, np.square(rows - centres[labels]).sum()
        means = np.array([rows[labels == at].mean(axis=0) for at in range(len(centres))])
        if np.allclose(means, centres):
            return
        centres = means


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("scale", [False, True])
def test_a_query_is_joined_to_its_neighbours_within_their_circle(ax, p, scale):
    rows, query = X * [1, 3], np.array([1.4, 3.6])
    report.plot_neighbors(KNeighborsClassifier(7, p=p), rows, y, query, scale=scale, ax=ax)
    units = rows.std(axis=0) if scale else np.ones(2)
    distances = np.linalg.norm((rows - query) / units, p, axis=1)
    nearest = np.argsort(distances)[:7]
    ends = [spoke[1] for spoke in only(ax, LineCollection).get_segments()]
    np.testing.assert_array_equal(ends, rows[nearest])
    circle = only(ax, ContourSet).get_paths()[0].vertices
    radii = np.linalg.norm((circle - query) / units, p, axis=1)
    np.testing.assert_allclose(radii, distances[nearest[-1]], rtol=0.03)
    votes = np.bincount(y[nearest], minlength=3)
    assert legend(ax) == [f"{at}: {n} ({n / 7:.0%})" for at, n in enumerate(votes)]
    assert ax.get_aspect() == pytest.approx(units[0] / units[1])


def test_tied_neighbours_and_rejection_are_shown(ax):
    rows, labels = [[1, 0], [0, 1], [-1, 0], [0, -1], [5, 5]], list("aabbb")
    classifier = KNeighborsClassifier(1, include_ties=True, min_share=0.6)
    report.plot_neighbors(classifier, rows, labels, [0, 0], ax=ax)
    assert legend(ax) == ["a: 2 (50%)", "b: 2 (50%)"]
    assert ax.get_title("left") == "k = 1 → rejected (min_share)"


def test_of_many_classes_the_legend_has_the_most_voted(ax):
    report.plot_neighbors(KNeighborsClassifier(60), X, [*range(50), *[49] * 10], [0, 0], ax=ax)
    assert legend(ax) == ["49: 11 (18%)", *(f"{at}: 1 (2%)" for at in range(5))]


def test_the_view_closes_in_on_a_small_circle(ax):
    report.plot_neighbors(KNeighborsClassifier(1), [[0, 1], [900, 900]], [0, 1], [0, 0], ax=ax)
    assert 1 < ax.get_ylim()[1] < 10


def test_no_circle_holds_rows_that_have_no_say(ax):
    report.plot_neighbors(KNeighborsClassifier(3, rule="class_mean_distance"), X, y, [0, 0], ax=ax)
    assert len(only(ax, LineCollection).get_segments()) == 9
    assert not any(isinstance(artist, ContourSet) for artist in ax.collections)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(
    "rows",
    [X * [1, 50] + 1e9, np.outer(range(5), [1, 2]), np.indices((3, 3)).reshape(2, -1).T, X[:1]],
    ids=["far away", "in line", "on a grid", "alone"],
)
def test_each_place_lies_in_the_cell_of_its_nearest_row(ax, rows, scale):
    report.plot_voronoi(np.vstack([rows, rows[:1]]), np.arange(len(rows) + 1), scale=scale, ax=ax)
    units = np.vstack([rows, rows[:1]]).std(axis=0) if scale and len(rows) > 1 else np.ones(2)
    low, high = np.column_stack([ax.get_xlim(), ax.get_ylim()])
    places = np.random.default_rng(0).uniform(low, high, (300, 2))
    cells = only(ax, PolyCollection)
    inside = np.array([path.contains_points(places) for path in cells.get_paths()])
    assert (inside.sum(axis=0) == 1).all()
    colours = style.palette(len(rows) + 1)[cdist(places / units, rows / units).argmin(axis=1)]
    np.testing.assert_allclose(cells.get_facecolor()[inside.argmax(axis=0)], 0.75 + colours / 4)


def test_prototypes_are_marked_in_the_units_of_the_axes(ax):
    classifier = vecinos.MinimumDistanceClassifier("mean")
    report.plot_decision_regions(classifier, X, y, scale=True, ax=ax)
    np.testing.assert_allclose(stars(ax), [X[y == label].mean(axis=0) for label in range(3)])


def test_stages_follow_rows_and_labels_along_the_chain():
    chain = [vecinos.WilsonEditing(1), vecinos.RelabelEditing(), vecinos.HartCondensing()]
    axes = report.plot_selection_stages(
        vecinos.SelectedClassifier(chain).fit(X, y), X, y, axes=Figure().subplots(2, 2)
    )
    rows, labels, n_relabelled = X, y, 0
    for ax, selector in zip(axes[1:], chain, strict=True):
        kept, new = selector.fit_resample(rows, labels)
        dots, crosses, *diamonds = (sorted(c.get_offsets().tolist()) for c in ax.collections)
        assert dots == sorted(kept.tolist())
        assert sorted(dots + crosses) == sorted(rows.tolist())
        changed = sorted(kept[new != labels[selector.sample_indices_]].tolist())
        assert diamonds == ([changed] if changed else [])
        rows, labels, n_relabelled = kept, new, n_relabelled + len(changed)
    assert n_relabelled


def test_a_reject_label_is_a_class_of_its_own():
    model = vecinos.SelectedClassifier(vecinos.RejectEditing(rejected="mark")).fit(X, y)
    first, second = report.plot_selection_stages(model, X, y, axes=Figure().subplots(1, 2))
    assert legend(first) == ["0", "1", "2", "-1"]
    assert legend(second)[-1].endswith("relabelled")


def test_cells_are_drawn_only_where_they_hold_their_clusters(ax):
    model = KMeans(3, init=START, max_iter=1).fit(X)
    report.plot_clusters(X, model.labels_, centers=model.cluster_centers_, ax=ax)
    np.testing.assert_array_equal(stars(ax), model.cluster_centers_)
    assert len(only(ax, PolyCollection).get_paths()) == 3
    other = report.plot_clusters(X, y, ax=Figure().add_subplot())
    np.testing.assert_allclose(stars(other), [X[y == label].mean(axis=0) for label in range(3)])
    assert not any(isinstance(artist, PolyCollection) for artist in other.collections)


def test_steps_are_those_of_lloyds_rule():
    steps = kmeans_steps(KMeans(3, init=START, tol=0), X)
    for step, (centres, labels, error) in zip(steps, literal_lloyd(X, START), strict=True):
        np.testing.assert_allclose(step.centers, centres)
        assert (step.labels.tolist(), step.error) == (labels.tolist(), pytest.approx(error))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "settings",
    [{"init": "random"}, {}, {"max_iter": 2}, {"tol": 0.1}, {"init": np.full((5, 2), 99.0)}],
)
def test_steps_end_where_the_estimator_does(settings, seed):
    model = KMeans(5, n_init=1, refine=False, random_state=seed, **settings)
    last = kmeans_steps(model, X)[-1]
    np.testing.assert_array_equal(last.centers, model.fit(X).cluster_centers_)
    assert last.error == model.inertia_


def test_panels_run_from_the_start_to_the_end_in_the_units_of_the_axes():
    units = X.std(axis=0)
    truth = [*literal_lloyd(X / units, START / units)]
    model, axes = KMeans(3, init=START, tol=0), Figure().subplots(1, 3)
    first, last, errors = report.plot_kmeans_steps(model, X, scale=True, axes=axes)
    np.testing.assert_allclose(stars(first), START)
    np.testing.assert_allclose([arrow.xy for arrow in first.texts], truth[1][0] * units)
    np.testing.assert_allclose(stars(last), truth[-1][0] * units)
    np.testing.assert_allclose(errors.lines[0].get_ydata(), [error for *_, error in truth])


def test_an_animation_assigns_and_moves_by_turns(tmp_path):
    animation = report.animate_kmeans(KMeans(3, init=START, max_iter=1), X)
    animation.save(tmp_path / "run.gif", writer="pillow", dpi=30)
    with Image.open(tmp_path / "run.gif") as image:
        assert image.n_frames == 3


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: report.plot_neighbors(KNeighborsClassifier(), X, y, [1, 2, 3]), "two numbers"),
        (lambda: report.plot_neighbors(KMeans(), X, y, [1, 2]), "a KNeighborsClassifier"),
        (lambda: report.plot_kmeans(KMeans(metric="cosine"), X), "euclidean"),
        (lambda: report.plot_kmeans_steps(KMeans(), X, axes=Figure().subplots(2)), "3 axes, not 2"),
        (lambda: report.plot_clusters(X, y, centers=X[:2]), "for each label"),
        (lambda: report.plot_selection_stages([vecinos.IB2()], X, y), "SelectedClassifier"),
    ],
)
def test_bad_arguments_are_named(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
