"""What the server answers, against hand calculations and scikit-learn."""

import re

import numpy as np
import pytest
from matplotlib.path import Path
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import vecinos
from vecinos.explore import steps
from vecinos.explore.questions import MOST_POINTS
from vecinos.selection.methods import METHODS

LINE = [(1, 0), (2, 0), (0, 4), (9, 9)], ["a", "b", "b", "a"]
X, CODES = make_blobs(60, centers=[(0, 0), (3, 0)], cluster_std=1.3, random_state=0)
Y = np.array(["a", "b"])[CODES]
WINDOW = [[-4, -3], [7, 4]]
PROBES = np.random.default_rng(0).uniform(*WINDOW, (3000, 2))


def painted(regions, places=PROBES):
    """The label of the region that each place is drawn in, by the even-odd rule."""
    shares = (np.asarray(places) - WINDOW[0]) / np.ptp(WINDOW, axis=0)
    labels = np.full(len(places), "blank", object)
    for region in regions:
        crossings = sum(Path(ring).contains_points(shares) for ring in region["rings"])
        labels[crossings % 2 == 1] = region["label"]
    return labels


def test_a_vote_is_the_hand_calculation(ask):
    answer = ask("vote", LINE, "knn", {"n_neighbors": 3, "weights": "inverse_square"}, query=[0, 0])
    neighbors = [(it["row"], it["distance"], it["weight"]) for it in answer["neighbors"]]
    assert neighbors == [(0, 1, 1), (1, 2, 1 / 4), (2, 4, 1 / 16)]
    totals = [(it["label"], it["weight"], it["winner"]) for it in answer["totals"]]
    assert totals == [("a", 1, True), ("b", 5 / 16, False)]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "mahalanobis"])
def test_the_outline_around_the_query_is_at_the_kth_distance(ask, metric):
    answer = ask("vote", (X, Y), "knn", {"metric": metric}, query=[1, 0.5], window=WINDOW)
    name = {"manhattan": "cityblock"}.get(metric, metric)
    learnt = {"VI": np.linalg.inv(np.cov(X.T))} if metric == "mahalanobis" else {}
    radius = np.sort(cdist([[1, 0.5]], X, name, **learnt))[0, 4]
    assert cdist([[1, 0.5]], answer["ball"], name, **learnt) == pytest.approx(radius)


@pytest.mark.parametrize(("is_sharp", "agreement"), [(False, 0.99), (True, 0.997)])
@pytest.mark.parametrize("k", [1, 7])
def test_the_regions_show_the_predictions(ask, k, is_sharp, agreement):
    answer = ask("regions", (X, Y), "knn", {"n_neighbors": k}, window=WINDOW, is_sharp=is_sharp)
    truth = KNeighborsClassifier(k).fit(X, Y).predict(PROBES)
    assert np.mean(painted(answer["regions"]) == truth) >= agreement


def test_an_island_smaller_than_a_coarse_cell_is_found(ask):
    around = [(1.1, 1), (0.9, 1), (1, 1.1), (1, 0.9)]
    points = [(1, 1), *around], ["b", "a", "a", "a", "a"]
    regions = ask("regions", points, "knn", {"n_neighbors": 1}, window=WINDOW)["regions"]
    assert painted(regions, points[0]).tolist() == points[1]


def test_rejections_have_a_region_and_a_column(ask):
    parameters = {"n_neighbors": 1, "max_distance": 0.6}
    regions = ask("regions", (X, Y), "knn", parameters, window=WINDOW, is_sharp=True)["regions"]
    is_rejected = [label is None for label in painted(regions)]
    assert np.mean(is_rejected == (cdist(PROBES, X).min(axis=1) > 0.6)) > 0.99
    counts = np.array(ask("scores", (X, Y), "knn", parameters)["confusion"])
    assert counts[:, -1].sum() == (np.sort(cdist(X, X))[:, 1] > 0.6).sum() > 0


def test_the_scores_leave_each_point_out(ask):
    answer = ask("scores", (X, Y), "knn", {"n_neighbors": 3})
    predicted = cross_val_predict(KNeighborsClassifier(3), X, Y, cv=LeaveOneOut())
    assert np.array(answer["confusion"])[:, :2].tolist() == confusion_matrix(Y, predicted).tolist()
    assert answer["by_k"]["errors"][2] == pytest.approx(np.mean(predicted != Y))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", METHODS)
def test_the_last_pass_keeps_what_the_selector_keeps(ask, method):
    seed = {"random_state": 0} if hasattr(METHODS[method](), "random_state") else {}
    answer = ask("selection", (X, Y), method, seed, step=10**6, window=WINDOW)
    selector = METHODS[method](**seed).fit(X, Y)
    kept = [record["row"] for record in answer["table"] if record["kept"]]
    assert (answer["step"], kept) == (answer["n_steps"], selector.sample_indices_.tolist())
    truth = KNeighborsClassifier(1).fit(X[kept], selector.kept_labels()).predict(PROBES)
    assert np.mean(painted(answer["regions"]) == truth) > 0.99
    for step in 1, 10**6:
        full, brief = (
            ask("selection", (X, Y), method, seed, step=step, window=WINDOW, is_hurried=is_hurried)
            for is_hurried in (False, True)
        )
        for whole, part in zip(full.pop("table"), brief.pop("table"), strict=True):
            assert {"kept", "action", "label"} <= {key for key in part if part[key] == whole[key]}
        drawn = [painted(answer.pop("regions")) for answer in (full, brief)]
        assert np.mean(drawn[0] == drawn[1]) > 0.98
        assert brief == full


def test_each_step_of_kmeans_is_lloyds_and_all_come_from_one_fit(ask, monkeypatch):
    fits, fit = [], vecinos.KMeans._fit_points
    monkeypatch.setattr(vecinos.KMeans, "_fit_points", lambda *its: fits.append(fit(*its)))
    steps.run.cache_clear()
    centers = np.array([[-2.0, 2], [-1, 2], [6, -2]])
    parameters = {"n_clusters": 3, "init": centers.tolist(), "tol": 0}
    for step in 1, 2, 3:
        answer = ask("clustering", (X, Y), "kmeans", parameters, step=step, window=WINDOW)
        clusters = cdist(X, centers).argmin(axis=1)
        assert np.array(answer["centers"][-1]) == pytest.approx(centers)
        assert [record["cluster"] for record in answer["table"]] == clusters.tolist()
        assert np.mean(painted(answer["regions"]) == cdist(PROBES, centers).argmin(axis=1)) > 0.99
        centers = np.array([X[clusters == cluster].mean(axis=0) for cluster in range(3)])
    assert len(fits) == 1


@pytest.mark.usefixtures("recwarn")
def test_the_librarys_warnings_reach_the_page_at_every_step(ask):
    points = [(0, 0), (1, 0), (2, 0), (3, 0), (9, 9)], list("aaaab")
    for _ in range(2):
        notes = ask("selection", points, "wilson")["notes"]
        assert notes == [{"problem": "lost_classes", "classes": "'b'"}]


@pytest.mark.usefixtures("recwarn")
@pytest.mark.parametrize(
    ("method", "parameters", "problem", "values"),
    [
        ("wilson", {"n_neighbors": 1}, "nothing_kept", {}),
        ("multiedit", {}, "small_blocks", {"n": "6", "least": "5"}),
        ("kmeans", {"n_clusters": 4, "init": X[:4].tolist()}, "few_places", {"n": "3"}),
        ("knn", {"n_neighbors": 1, "min_share": 0.6}, "nothing_rejected", {}),
        ("knn", {"n_neighbors": 1, "class_weight": {"a": 2}}, "nothing_balanced", {}),
        ("knn", {"rule": "mean_distance", "min_share": 0.6}, "flat_shares", {}),
        ("knn", {"feature_weights": [0, 0]}, "zero_weights", {}),
        ("relabel", {"min_votes": 2}, "no_majority", {"least": "3", "k": "5"}),
        ("holdout", {"n_blocks": 1}, "one_block", {}),
        ("holdout", {"n_blocks": 7}, "many_blocks", {"blocks": "7", "n": "6"}),
        ("reduced", {"n_neighbors": 3}, "not_from_hart", {}),
        ("wilson", {"n_neighbors": 1.5}, "not_a_count", {"value": "1.5"}),
        ("knn", {"min_votes": -1}, "not_votes", {"value": "-1"}),
        ("knn", {"min_share": 2}, "not_a_share", {"value": "2"}),
        ("ib3", {"z_drop": -1}, "negative", {"value": "-1"}),
    ],
)
def test_the_librarys_messages_have_words_on_the_page(
    post, client, method, parameters, problem, values
):
    points = [(at // 2, 0) for at in range(6)], "ababab"
    path = {"knn": "vote", "kmeans": "clustering"}.get(method, "selection")
    answer = post(path, points, method, parameters).json
    assert answer.get("notes", [answer]) == [{"problem": problem, **values}]
    with client.get("/static/languages/es.json") as words:
        assert {*re.findall(r"{(\w+)}", words.json[f"problem.{problem}"])} == {*values}


@pytest.mark.parametrize(
    ("path", "points", "method", "parameters", "problem"),
    [
        ("vote", ([], []), "knn", {}, "no_points"),
        ("selection", ([], []), "hart", {}, "no_points"),
        ("clustering", ([], []), "kmeans", {}, "no_points"),
        ("vote", (LINE[0], "aaaa"), "knn", {"n_neighbors": 1}, "one_class"),
        ("selection", (LINE[0], "aaaa"), "wilson", {}, "one_class"),
        ("regions", (X[:11], range(11)), "knn", {}, "many_classes"),
        ("vote", LINE, "knn", {"n_neighbors": 5}, "large_k"),
        ("selection", LINE, "wilson", {"n_neighbors": 5}, "large_k"),
        ("vote", LINE, "knn", {"n_neighbors": 2, "min_votes": 3}, "large_threshold"),
        ("selection", LINE, "multiedit", {"patience": 10**9}, "large_count"),
        ("scores", LINE, "knn", {"n_neighbors": 4}, "no_point_to_spare"),
        ("clustering", LINE, "kmeans", {"n_clusters": 0, "init": []}, "no_centers"),
        ("clustering", LINE, "kmeans", {"n_clusters": 5, "init": X[:5].tolist()}, "many_centers"),
        ("vote", LINE, "knn", {"metric": "precomputed"}, "refused"),
        ("vote", LINE, "knn", {"unknown": 1}, "refused"),
        ("vote", LINE, "hart", {}, "refused"),
        ("vote", ([(0, 1e300), (0, 0)], "ab"), "knn", {"n_neighbors": 1}, "refused"),
        ("vote", ([(0, 0)] * (MOST_POINTS + 1), "ab"), "knn", {}, "refused"),
    ],
)
def test_a_question_with_no_answer_names_its_problem(
    post, path, points, method, parameters, problem
):
    response = post(path, points, method, parameters)
    assert (response.status_code, response.json["problem"]) == (422, problem)
