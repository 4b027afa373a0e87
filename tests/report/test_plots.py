from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.datasets import load_iris

import vecinos
from vecinos import KNeighborsClassifier, report
from vecinos.report import style
from vecinos.report.plane import plane_of

X, y = load_iris(return_X_y=True)


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def texts(artists):
    return [artist.get_text() for artist in artists]


def legend(ax):
    return texts(ax.get_legend().get_texts())


def region_at(ax, x, y):
    image = ax.images[0]
    left, right, bottom, top = image.get_extent()
    rows, columns, _ = image.get_array().shape
    row, column = (y - bottom) / (top - bottom) * rows, (x - left) / (right - left) * columns
    return tuple(image.get_array()[int(row), int(column)])


def test_error_curves_are_the_choice_in_order_of_k(ax):
    choice = vecinos.choose_n_neighbors(KNeighborsClassifier(), X, y, [1, 5, 15, 120])
    report.plot_error_by_k(choice, ax=ax)
    held_out, training, best = ax.lines
    assert held_out.get_xydata().T.tolist() == [[1, 5, 15, 120], choice.errors.tolist()]
    assert training.get_ydata().tolist() == choice.train_errors.tolist()
    assert best.get_xydata().tolist() == [[choice.best, choice.errors.min()]]
    assert ax.get_xscale() == "log"


@pytest.mark.parametrize("measure", ["inertia", "silhouette"])
def test_cluster_count_curves(ax, measure):
    choice = vecinos.choose_n_clusters(X, [2, 3, 4])
    getattr(report, f"plot_{measure}")(choice, ax=ax)
    assert ax.lines[0].get_ydata().tolist() == getattr(choice, measure).tolist()
    assert legend(ax) == ["best silhouette: K = 2"]


def test_confusion_gives_rejections_a_column_and_no_row(ax):
    report.plot_confusion(list("bbbaa"), ["b", "b", "?", "a", "b"], ax=ax)
    assert texts(ax.get_xticklabels()) == ["a", "b", "?"]
    assert texts(ax.get_yticklabels()) == ["a", "b"]
    cells = {text.get_position()[::-1]: text.get_text() for text in ax.texts}
    assert cells == {(0, 0): "1", (0, 1): "1", (1, 1): "2", (1, 2): "1"}


def test_confusion_of_many_classes_shows_those_in_error(ax):
    actual = np.arange(70_000)
    predicted = np.where(actual == 69_000, 12_345, actual)
    report.plot_confusion(actual, predicted, ax=ax)
    rows = texts(ax.get_yticklabels())
    assert len(rows) == 30
    assert rows[-2:] == ["12345", "69000"]
    assert "of 70,000 classes" in ax.get_title("right")


def test_predictions_are_drawn_against_the_truth(ax):
    report.plot_predictions([1, 2, 3], [1.5, 2, 9], ax=ax)
    assert ax.collections[0].get_offsets().tolist() == [[1, 1.5], [2, 2], [3, 9]]
    assert ax.lines[0].get_xydata().tolist() == [[1, 1], [9, 9]]


def test_storage_line_joins_the_unbeaten(ax):
    rows = [("all", 1, 0.9), ("a", 0.5, 0.95), ("b", 0.1, 0.8), ("c", 0.2, 0.7), ("d", 0.1, 0.6)]
    scores = [SimpleNamespace(name=n, kept=k, accuracy=a) for n, k, a in rows]
    report.plot_accuracy_by_storage(scores, ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[0.1, 0.8], [0.5, 0.95]]
    assert legend(ax) == ["all", "a", "b", "c", "d"]


def test_equal_scores_do_not_hide_one_another(ax):
    scores = [SimpleNamespace(name=name, kept=0.5, accuracy=0.9) for name in "abc"]
    first, second, third = report.plot_accuracy_by_storage(scores, ax=ax).lines[1:]
    assert first.get_markersize() > second.get_markersize() > third.get_markersize()


def test_storage_plot_takes_a_real_comparison(ax):
    comparison = vecinos.compare_selectors(X, y, [vecinos.WilsonEditing()], cv=2)
    assert any(
        "Wilson" in name for name in legend(report.plot_accuracy_by_storage(comparison, ax=ax))
    )


@pytest.mark.parametrize(("scale", "nearest"), [(False, 1), (True, 0)])
def test_regions_are_fitted_scaled_and_drawn_in_the_columns_units(ax, scale, nearest):
    table = pl.DataFrame({"other": ["u", "v"], "m": [0.0, 1.0], "g": [0.0, 1000.0]})
    classifier = KNeighborsClassifier(1, metric="euclidean", feature_weights=[1, 2, 3])
    report.plot_decision_regions(
        classifier, table, ["a", "b"], columns=["m", "g"], scale=scale, ax=ax
    )
    corners = [region_at(ax, 0, 0), region_at(ax, 1, 1000)]
    assert corners[0] != corners[1]
    assert region_at(ax, 0.1, 700) == corners[nearest]
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_title("left")) == ("m", "g", "k = 1")
    assert not hasattr(classifier, "n_features_in_")


@pytest.mark.parametrize("scale", [False, True])
def test_regions_of_two_columns_follow_their_weights(ax, scale):
    table = pl.DataFrame({"u": [0.0, 1.0], "v": [0.0, 1.0]})
    classifier = KNeighborsClassifier(1, feature_weights={"v": 100})
    report.plot_decision_regions(classifier, table, [0, 1], scale=scale, ax=ax)
    assert region_at(ax, 0, 0) != region_at(ax, 0, 0.6) == region_at(ax, 1, 1)


@pytest.mark.parametrize("scale", [False, True])
def test_regions_show_where_queries_are_rejected(ax, scale):
    classifier = KNeighborsClassifier(1, max_distance=1)
    report.plot_decision_regions(classifier, [[0, 0], [9, 9]], [0, 1], scale=scale, ax=ax)
    assert len({region_at(ax, at, at) for at in (0, 4.5, 9)}) == 3
    assert legend(ax) == ["0", "1", "rejected"]


@pytest.mark.parametrize("size", [10, 100_000])
def test_regions_follow_the_kept_rows_alone(ax, size):
    line = np.linspace(0, 10, size)
    rows, labels = np.column_stack([line, line]), line > 1
    report.plot_decision_regions(KNeighborsClassifier(1), rows, labels, kept=[0, size - 1], ax=ax)
    assert region_at(ax, 0, 0) == region_at(ax, 4.5, 4.5) != region_at(ax, 5.5, 5.5)


def test_regions_of_a_mixed_table_under_listed_selectors(ax):
    table = pd.DataFrame(X).assign(colour=np.where(y, "red", None)).rename(columns=str)
    table.iloc[3, 0] = np.nan
    editor = vecinos.WilsonEditing(metric="gower", categorical_features=["colour"])
    report.plot_decision_regions(vecinos.SelectedClassifier([editor]), table, y, ax=ax)
    assert len(np.unique(ax.images[0].get_array().reshape(-1, 4), axis=0)) == 3


@pytest.mark.parametrize("kept", [[0, 60, 149], np.isin(np.arange(150), [0, 60, 149])])
def test_selection_separates_kept_from_dropped(ax, kept):
    report.plot_selection(X, y, kept, columns=[0, 2], ax=ax)
    dots, crosses = (points.get_offsets().tolist() for points in ax.collections)
    assert sorted(dots) == sorted(X[[0, 60, 149]][:, [0, 2]].tolist())
    assert len(crosses) == 147
    assert legend(ax)[-2:] == ["3 kept", "147 dropped"]


def test_a_long_table_of_many_clusters_is_sampled_and_says_so(ax):
    labels = np.arange(100_000) % 100
    rows = np.column_stack([labels // 10, labels % 10])
    report.plot_clusters(rows, labels, ax=ax)
    assert len(ax.collections[0].get_offsets()) == style.MOST_POINTS
    assert ax.get_title("right") == "4,000 of 100,000 rows drawn"
    assert ax.get_legend() is None
    assert {text.get_text(): text.get_position() for text in ax.texts}["37"] == (3, 7)
    assert len(np.unique(style.palette(100), axis=0)) == 100


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pl.DataFrame])
@pytest.mark.parametrize("scale", [False, True])
def test_components_are_those_of_a_singular_value_decomposition(container, scale):
    centred = (X - X.mean(axis=0)) / (X.std(axis=0) if scale else 1)
    left, values, _ = np.linalg.svd(centred, full_matrices=False)
    plane = plane_of(container(X), None, scale)
    np.testing.assert_allclose(abs(plane.points), abs(left * values)[:, :2], atol=1e-8)
    assert plane.names[0] == f"component 1 ({73 if scale else 92}% of the variance)"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "table",
    [
        np.ones((4, 3)),
        np.arange(4.0)[:, None],
        np.array([[1.0, 2, 3]]),
        np.array([[np.nan, 1, 2], [np.nan, 2, 5], [np.nan, np.nan, 1]]),
        np.array([["u"], ["v"], ["u"]]),
        sparse.csr_array((4, 9)),
        sparse.csr_array(np.eye(2, 5)),
        sparse.eye_array(30, 1_000_000, format="csr"),
    ],
)
def test_degenerate_tables_are_drawn(ax, table):
    report.plot_clusters(table, np.arange(table.shape[0]) % 2, scale=True, ax=ax)
    points = np.asarray(ax.collections[0].get_offsets())
    assert points.shape == (table.shape[0], 2)
    assert np.isfinite(points).all()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["a"], "two names or positions"),
        (["a", "z"], "'z', which is not a column"),
        (["a", 0], "two different"),
        (["a", "c"], "'c' holds categories"),
    ],
)
def test_bad_columns_are_named(ax, columns, message):
    table = pl.DataFrame({"a": [1, 2], "b": [3, 4], "c": ["u", "v"]})
    with pytest.raises(ValueError, match=message):
        report.plot_clusters(table, [0, 1], columns=columns, ax=ax)


def test_lengths_must_agree(ax):
    with pytest.raises(ValueError, match="150 rows, but there are 3 labels"):
        report.plot_clusters(X, [0, 1, 2], ax=ax)
    with pytest.raises(ValueError, match="a mask of X's 150 rows"):
        report.plot_selection(X, y, [True, False], ax=ax)
    with pytest.raises(ValueError, match="not 2 and 1"):
        report.plot_confusion([0, 1], [0], ax=ax)


@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_missing_label_among_text_is_refused(ax, gap):
    labels = np.array(["a", "b", gap] * 50, object)
    with pytest.raises(ValueError, match="with none missing"):
        report.plot_clusters(X, labels, ax=ax)
    with pytest.raises(ValueError, match="with none missing"):
        report.plot_confusion(labels, labels, ax=ax)


def test_without_axes_a_figure_is_made_for_the_notebook():
    from matplotlib import pyplot

    ax = report.plot_confusion([0, 1], [0, 1])
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)
