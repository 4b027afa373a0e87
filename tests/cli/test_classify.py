from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import vecinos
from vecinos.metrics.registry import METRICS


def peer(k, **arguments):
    return make_pipeline(StandardScaler(), KNeighborsClassifier(k, **arguments))


def standardized(X, new):
    return (X - X.mean(axis=0)) / X.std(axis=0), (new - X.mean(axis=0)) / X.std(axis=0)


def test_cross_validation_scales_inside_each_fold(shell, blobs):
    X, y, *_ = blobs
    folds = StratifiedKFold(10, shuffle=True, random_state=3)
    expected = cross_val_predict(peer(5, weights="distance"), X, y, cv=folds)
    facts = shell.json("classify train.csv -k 5 --weights distance --seed 3 -o out.csv")
    assert [row["prediction"] for row in shell.read("out.csv")] == expected.tolist()
    assert facts["accuracy"] == metrics.accuracy_score(y, expected)
    assert facts["baseline"] == np.mean(y == "a")
    assert facts["confusion"] == metrics.confusion_matrix(y, expected).tolist()
    assert facts["precision"] == metrics.precision_score(y, expected, average=None).tolist()
    assert facts["recall"] == metrics.recall_score(y, expected, average=None).tolist()
    assert (facts["rows"], facts["n_neighbors"]) == (90, 5)
    assert (facts["features"], facts["classes"]) == (["x", "y", "z"], ["a", "b", "c"])


def test_what_reads_the_labels_is_learnt_inside_each_fold(shell):
    """HVDM fitted on all the rows would tell a rare category's class, and score above chance."""
    rng = np.random.default_rng(0)
    rows = [[*(f"v{v}" for v in rng.integers(25, size=30)), "ab"[at % 2]] for at in range(100)]
    shell.write("noise.csv", ",".join(f"c{at}" for at in range(31)), rows)
    facts = shell.json("classify noise.csv -k loo --folds 4")
    assert facts["metric"] == "hvdm"
    assert facts["accuracy"] < 0.65


def test_a_group_stays_in_one_fold(shell):
    rng = np.random.default_rng(1)
    people = rng.normal(size=(40, 3))
    rows = [
        [*(people[p] + rng.normal(size=3) / 999), f"p{p}", "ab"[p % 2]]
        for p in range(40)
        for _ in range(4)
    ]
    shell.write("visits.csv", "x,y,z,person,class", rows)
    for option in "--group person", "--ignore person":
        grouped = shell.json(f"classify visits.csv {option} --folds 2")
        assert grouped["accuracy"] < 0.7
        assert grouped["features"] == ["x", "y", "z"]


def test_k_is_the_best_by_leave_one_out(shell, blobs):
    X, y, new, _ = blobs
    X, _ = standardized(X, new)
    errors = {
        k: np.mean(KNeighborsClassifier(k, weights="distance").fit(X, y).predict(None) != y)
        for k in (1, 4, 9, 30)
    }
    facts = shell.json("classify train.csv new.csv -k 1,4,9,30 --weights distance")
    assert facts["n_neighbors"] == min(errors, key=errors.get)


def test_a_long_table_chooses_k_on_a_sample(shell, monkeypatch):
    monkeypatch.setattr("vecinos.workflow.tasks.supervised.NEIGHBORS_SAMPLE", 30)
    err = shell.ok("classify penguins.csv -k loo --folds 0").err
    assert "of 1 to 29" in err
    assert "hvdm distance" in err


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("--weights inverse-square -k 40", {"weights": "inverse_square", "n_neighbors": 40}),
        ("--weights 9,1,1,1", {"weights": [9, 1, 1, 1]}),
        ("--rule Mean_Distance", {"rule": "mean_distance"}),
        ("--rule class_mean_distance", {"rule": "class_mean_distance"}),
        ("--tie-break rarest", {"tie_break": "rarest"}),
        ("--class-weight balanced", {"class_weight": "balanced"}),
        ("--class-weight c=9", {"class_weight": {"a": 1, "b": 1, "c": 9}}),
        ("--metric L1", {"metric": "manhattan"}),
        ("-p 0.5", {"p": 0.5}),
        ("--feature-weights 0,1,4", {"feature_weights": [0, 1, 4]}),
        ("--feature-weights x=0,z=4", {"feature_weights": [0, 1, 4]}),
        ("--feature-weights mutual-info", {"feature_weights": "mutual_info"}),
        ("--min-votes majority", {"min_votes": "majority"}),
        ("--min-votes 4 --reject-label unsure", {"min_votes": 4, "reject_label": "unsure"}),
        ("--min-margin 2", {"min_margin": 2}),
        ("--min-share 0.7", {"min_share": 0.7}),
        ("--max-distance 0.4", {"max_distance": 0.4}),
    ],
)
def test_an_option_reaches_the_library(shell, blobs, options, arguments):
    X, y, new, _ = blobs
    X, new = standardized(X, new)
    plain = vecinos.KNeighborsClassifier(arguments.get("n_neighbors", 4))
    expected = clone(plain).set_params(**arguments).fit(X, y).predict(new).tolist()
    assert expected != plain.fit(X, y).predict(new).tolist()
    assert shell.json(f"classify train.csv new.csv -k 4 {options}")["predictions"] == expected


def test_minimum_distance(shell, blobs):
    X, y, new, _ = blobs
    X, new = standardized(X, new)
    means = np.array([X[y == label].mean(axis=0) for label in "abc"])
    expected = ["abc"[at] for at in np.square(new[:, None] - means).sum(axis=2).argmin(axis=1)]
    facts = shell.json("classify train.csv new.csv --rule minimum_distance --prototype mean")
    assert facts["predictions"] == expected


@pytest.mark.parametrize("metric", sorted({*METRICS} - {"haversine", "precomputed"}))
def test_every_distance_parts_two_plain_classes(shell, metric):
    rows = [[1, 1, 0, 0, at % 2, "a"] for at in range(4)] + [
        [0, 0, 1, 1, at % 2, "b"] for at in range(4)
    ]
    shell.write("flags.csv", "p,q,r,s,t,class", rows)
    columns = "--features p,t" if metric == "mahalanobis" else ""
    facts = shell.json(f"classify flags.csv flags.csv -k 1 --folds 0 --metric {metric} {columns}")
    assert (facts["metric"], facts["predictions"]) == (metric, [*"aaaabbbb"])


def test_haversine_takes_degrees_and_crosses_the_date_line(shell):
    shell.write("places.csv", "lon,lat,name", [[-179.5, -17, "east"], [170, -17, "west"]])
    shell.write("new.csv", "lon,lat", [[179, -17]])
    rows = shell.table("classify places.csv new.csv --metric haversine --features lat,lon")
    assert rows[0]["prediction"] == "east"
    assert "latitude" in shell.refusal("classify places.csv new.csv --metric haversine")


def test_precomputed_distances_give_the_points_result(shell, blobs):
    X, y, *_ = blobs
    distances = np.linalg.norm(X[:, None] - X, axis=2).tolist()
    header = ",".join(f"to{at}" for at in range(len(X))) + ",class"
    shell.write(
        "square.csv", header, [[*row, label] for row, label in zip(distances, y, strict=True)]
    )
    square = shell.json("classify square.csv --metric precomputed --folds 3")
    assert square["confusion"] == shell.json("classify train.csv --no-scale --folds 3")["confusion"]


def test_rejection_and_cost(shell):
    shell.write("train.csv", "x,class", [[0, "ok"], [1, "ok"], [10, "bad"]])
    shell.write("new.csv", "x,class", [[0, "ok"], [1, "bad"], [10, "bad"], [50, "ok"]])
    facts = shell.json(
        "classify train.csv new.csv -k 1 --no-scale --max-distance 2 --class-weight bad=5"
    )
    assert facts["predictions"] == ["ok", "ok", "bad", "rejected"]
    assert (facts["accuracy"], facts["answered"], facts["accuracy_answered"]) == (0.5, 0.75, 2 / 3)
    assert (facts["cost"], facts["confusion"]) == (6, [[1, 1], [0, 1]])


def test_false_accept_rate_chooses_the_distance(shell):
    shell.write("faces.csv", "x,who", [[0, "ana"], [1, "ana"], [5, "eva"], [7, "eva"], [20, "luz"]])
    facts = shell.json("classify faces.csv faces.csv --folds 0 --no-scale --false-accept-rate 0.4")
    assert facts["max_distance"] == 4.5


def test_tied_neighbours_all_count(shell):
    shell.write("train.csv", "x,class", [[0, "b"], [0, "a"], [0, "a"], [9, "b"]])
    shell.write("new.csv", "x", [[0]])
    assert shell.json("classify train.csv new.csv -k 1")["predictions"] == ["a"]
    assert shell.json("classify train.csv new.csv -k 1 --no-ties")["predictions"] == ["b"]


def test_sample_weights(shell):
    shell.write("train.csv", "x,w,class", [[0, 5, "a"], [1, 1, "b"], [2, 1, "b"], [0, 0, "b"]])
    shell.write("new.csv", "x", [[0]])
    (row,) = shell.table("classify train.csv new.csv -k 3 --sample-weight w --probabilities")
    assert (row["prediction"], float(row["probability_a"])) == ("a", pytest.approx(5 / 7))


@pytest.mark.parametrize("options", ["", "--metric euclidean"])
def test_new_rows_are_matched_by_name_and_all_answered(shell, options):
    colours = [["red", 1, "r"], ["green", 2, "g"], ["blue", 3, "b"]] * 3
    shell.write("train.csv", "colour,size,class", colours)
    shell.write(
        "new.csv",
        "note,size,colour",
        [["x", "3.0", "blue"], ["y", 1, "purple"], ["z", "", "green"]],
    )
    run = shell.ok(f"classify train.csv new.csv --folds 0 {options}")
    assert run.out.splitlines() == [
        "note,size,colour,prediction",
        "x,3.0,blue,b",
        "y,1,purple,r",
        "z,,green,g",
    ]
    assert "not seen in training: 'purple'" in run.err


def test_rows_with_no_label_are_predicted_but_not_learnt_from(shell):
    rows = [[0.1, "a"], [0.2, "a"], [0.3, ""], [9.1, "b"], [9.2, "b"], [9.3, "?"]]
    shell.write("gaps.csv", "x,class", rows)
    facts = shell.json("classify gaps.csv -o out.csv")
    assert (facts["rows"], facts["folds"], facts["accuracy"]) == (4, 4, 1)
    assert [row["prediction"] for row in shell.read("out.csv")] == list("aaabbb")


def test_a_class_of_one_row_is_missed_and_named(shell):
    shell.write("rare.csv", "x,class", [[at / 7, "a"] for at in range(12)] + [[9, "rare"]])
    run = shell.ok("classify rare.csv --folds 3")
    assert "single row is always missed when tested: 'rare'" in run.err
    assert "12 of 13 rows" in run.out


def test_a_class_that_only_new_rows_have_counts_as_missed(shell):
    shell.write("train.csv", "x,class", [[0, "10"], [5, "2"]])
    shell.write("new.csv", "x,class", [[0, "10"], [5, "3"], [5, ""]])
    facts = shell.json("classify train.csv new.csv")
    assert (facts["classes"], facts["accuracy"]) == (["2", "3", "10"], 0.5)
    assert facts["precision"] == [0, None, 1]


def test_many_classes_are_summarised(shell):
    rows = [[at // 2 * 10 + at % 2, f"class{at // 2}"] for at in range(400)] + [[0.5, "class9"]]
    shell.write("many.csv", "x,class", rows)
    out = shell.ok("classify many.csv --folds 2 -k 1").out
    assert "of 200 classes" in out
    assert "Commonest confusions" in out
    assert len(out.splitlines()) < 60


def test_explanations_name_lines_of_the_training_file(shell):
    shell.write("train.csv", "x,class", [[0, ""], [1, "a"], [2, "a"], [4, "b"], [20, "b"]])
    shell.write("new.csv", "x", [[0], [99]])
    near, far = shell.table("classify train.csv new.csv -k 3 --no-scale --max-distance 9 --explain")
    assert near["neighbours"] == "line 3: a at 1; line 4: a at 2; line 5: b at 4"
    assert (near["support"], near["rejected_by"], far["rejected_by"]) == (
        "0.6667",
        "",
        "max_distance",
    )


def test_regression(shell, blobs):
    X, _, new, _ = blobs
    model = make_pipeline(StandardScaler(), KNeighborsRegressor(6)).fit(X[:, 1:], X[:, 0])
    expected = model.predict(new[:, 1:])
    facts = shell.json("regress train.csv new.csv --target 1 --ignore class -k 6")
    assert facts["predictions"] == pytest.approx(expected)
    assert facts["r2"] == pytest.approx(metrics.r2_score(new[:, 0], expected))
    assert facts["mae"] == pytest.approx(metrics.mean_absolute_error(new[:, 0], expected))
    assert facts["rmse"] == pytest.approx(metrics.root_mean_squared_error(new[:, 0], expected))


def test_regression_with_categories_and_gaps(shell):
    facts = shell.json("regress penguins.csv --target body_mass_g -k loo --folds 2")
    assert (facts["rows"], facts["metric"]) == (342, "heom")
    assert facts["r2"] > 0.8


def test_vowels_are_easy_only_when_a_speaker_is_in_both_folds(shell, data_dir):
    command = f"classify '{data_dir}/vowel.csv' -k 1 --folds 5"
    assert shell.json(f"{command} --ignore speaker")["accuracy"] > 0.95
    assert shell.json(f"{command} --group speaker")["accuracy"] < 0.65


def test_an_id_that_leaks_the_class_is_left_out(shell, data_dir):
    facts = shell.json(f"classify '{data_dir}/wild/glass.data' -k 1")
    assert len(facts["features"]) == 9
    assert facts["accuracy"] < 0.8


def test_a_keel_file_names_its_own_target(shell):
    head = "@relation r\n@attribute kind {a, b}\n@attribute x real\n@inputs x\n@outputs kind\n"
    Path("k.dat").write_text(f"{head}@data\na, 1.5\na, 2.5\nb, 7.5\nb, 8.5\n")
    facts = shell.json("classify k.dat -k 1 --folds 2")
    assert (facts["target"], facts["features"], facts["accuracy"]) == ("kind", ["x"], 1)
