import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from vecinos import ReducedNN
from vecinos.cli.options import METHODS_HELP
from vecinos.selection.methods import METHODS

NOISY = [
    [x, label] for x, label in zip([0, 1, 2.5, 3, 4, 10, 11, 12, 7], [*"aabaabbb", ""], strict=True)
]


def test_every_row_is_kept_or_dropped_with_a_reason(shell):
    shell.write("noisy.csv", "x,class", NOISY)
    facts = shell.json("select noisy.csv --method wilson,hart, -o kept.csv --dropped dropped.csv")
    assert (facts["kept"], facts["kept_lines"], facts["kept_by_class"]) == (2, [2, 7], [1, 1])
    assert shell.read("kept.csv") == [{"x": "0", "class": "a"}, {"x": "10", "class": "b"}]
    dropped = {row["x"]: (row["dropped_by"], row["reason"]) for row in shell.read("dropped.csv")}
    assert len(dropped) == 7
    assert dropped["2.5"] == ("wilson", "100% of its neighbours are a")
    assert dropped["11"] == ("hart", "the kept rows do without it")
    assert dropped["7"] == ("", "it has no class")


def test_relabelled_rows_are_written_with_their_new_label(shell):
    shell.write("noisy.csv", "x,class", NOISY)
    rows = shell.table("select noisy.csv --method relabel -k 3")
    assert "".join(row["class"] for row in rows) == "aaaaabbb"


def test_a_relabelled_row_keeps_its_doubt_when_a_later_method_drops_it(shell):
    shell.write("noisy.csv", "x,class", NOISY)
    said = shell.ok("select noisy.csv --method relabel,hart -k 3").out
    assert said.splitlines()[-1].split(None, 2) == ["4", "b", "100% of its neighbours are a"]


def test_a_protected_class_keeps_its_rows(shell):
    shell.write("noisy.csv", "x,class", NOISY)
    assert shell.json("select noisy.csv --protect b")["kept_by_class"][1] == 4


@pytest.mark.parametrize(
    "options",
    [
        "classify --class-weight c=5 -k 1-3",
        "classify --select wilson --protect c",
        "classify --select reject:rejected=mark --class-weight a=2",
        "compare --method wilson --protect c",
    ],
)
def test_a_fold_or_a_sample_may_lack_a_class_that_an_option_names(shell, options, monkeypatch):
    monkeypatch.setattr("vecinos.workflow.tasks.supervised.NEIGHBORS_SAMPLE", 5)
    rows = [[at / 3, "ab"[at > 19]] for at in range(40)]
    shell.write("t.csv", "x,class", [*rows, [15.5, "c"]])
    assert shell.json(f"{options} t.csv --folds 2")["classes"] == [*"abc"]


def test_wilson_drops_the_leave_one_out_errors_of_the_standardised_rows(shell, blobs):
    X, y, *_ = blobs
    right = KNeighborsClassifier(1).fit(X / X.std(axis=0), y).predict(None) == y
    facts = shell.json("select train.csv --method wilson:k=1")
    assert facts["kept_lines"] == (np.flatnonzero(right) + 2).tolist()


@pytest.mark.parametrize("table", ["train.csv", "tied.csv"])
@pytest.mark.parametrize("command", ["select --method hart", "classify --folds 0 --select hart"])
def test_a_saved_condensed_set_is_right_on_all_its_rows(shell, blobs, command, table):
    words = [f"{at:07b}" for at in range(128)]
    rows = [[*word.translate({48: "n", 49: "y"}), "ab"[word.count("1") > 3]] for word in words]
    shell.write("tied.csv", "t,u,v,w,x,y,z,class", rows)
    facts = shell.json(f"{command} {table} --metric gower --save m")
    assert facts["kept"] < 0.7 * facts["rows"]
    applied = shell.json(f"predict m {table}")
    assert (applied["accuracy"], applied["n_neighbors"]) == (1, 1)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_is_reachable_and_in_the_help(shell, blobs, method):
    assert method in METHODS_HELP
    facts = shell.json(f"select train.csv --method {method}")
    assert 0 < facts["kept"] < 90


def test_compare_agrees_with_classify_on_the_same_folds(shell, blobs):
    scores = shell.json("compare train.csv --method hart,wilson+hart --folds 3")["methods"]
    assert [score["name"] for score in scores] == ["all rows", "hart", "wilson+hart"]
    for score, options in zip(
        scores, ["-k 1", "--select hart", "--select wilson,hart"], strict=True
    ):
        facts = shell.json(f"classify train.csv --folds 3 {options}")
        assert (facts["accuracy"], facts["n_neighbors"]) == (score["accuracy"], 1)
    assert scores[0]["kept"] == 1 > scores[1]["kept"] > scores[2]["kept"]


def test_k_reaches_reduction_from_all_rows_but_not_from_hart(shell, blobs):
    X, y, *_ = blobs
    kept = ReducedNN("all", n_neighbors=3).fit(X / X.std(axis=0), y).sample_indices_
    facts = shell.json("select train.csv -m reduced:start=all -k 3")
    assert facts["kept_lines"] == (kept + 2).tolist()
    assert "-k has no effect" in shell.ok("select train.csv -m reduced -k 3").err


@pytest.mark.parametrize(
    "command", ["select", "select -m allknn,drop3", "select -m relabel", "select -m repeated"]
)
def test_no_method_erases_a_class(shell, command):
    labels = ["low"] * 100 + ["high"] * 100
    labels[10:200:40], labels[75], labels[160] = ["rare"] * 5, "single", "low"
    shell.write("t.csv", "x,class", [(at / 4, label) for at, label in enumerate(labels)])
    run = shell.ok(f"{command} t.csv -o kept.csv")
    kept = {(float(row["x"]), row["class"]) for row in shell.read("kept.csv")}
    assert {label for _, label in kept} == {*labels}
    assert (40, "low") not in kept  # a stray of a class that lives elsewhere still goes
    assert "'rare', 'single', so it has spared" in run.err
    assert "Use protect" not in run.err


def test_one_class_is_not_spared_at_the_cost_of_another(shell, blobs):
    assert "and sparing those would erase 'a'" in shell.ok("select train.csv -m multiedit").err
