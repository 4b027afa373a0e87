"""Every command is one call, with the same answers, and one file serves both ways."""

import json
import pickle
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import vecinos
from tests.storage.fixtures import FOLDER, write_tables
from vecinos import (
    HartCondensing,
    KMeans,
    KNeighborsClassifier,
    MinimumDistanceClassifier,
    SelectedClassifier,
    TableModel,
    WilsonEditing,
    evaluate,
    read_table,
)

PAIRS = [
    ("classify --folds 3", TableModel(), {"cv": 3}),
    (
        "classify --folds 3 -k 5",
        KNeighborsClassifier(5, metric="hvdm", include_ties=True),
        {"cv": 3},
    ),
    (
        "classify --folds 3 --seed 4 -k 2,4 --tie-break random --ignore year,sex",
        TableModel(n_neighbors=[2, 4], tie_break="random", ignore=["year", "sex"]),
        {"cv": 3, "random_state": 4},
    ),
    (
        "classify --folds 2 --metric l1 --class-weight Gentoo=3 --min-share 0.9 -k 7",
        KNeighborsClassifier(
            7, metric="l1", include_ties=True, class_weight={"Gentoo": 3}, min_share=0.9
        ),
        {"cv": 2},
    ),
    (
        "classify --folds 2 --rule minimum_distance",
        MinimumDistanceClassifier(metric="hvdm"),
        {"cv": 2},
    ),
    (
        "classify --folds 2 --select wilson:k=5,hart",
        SelectedClassifier([WilsonEditing(5, metric="hvdm"), HartCondensing()]),
        {"cv": 2},
    ),
    (
        "regress --folds 2 -t body_mass_g --feature-weights sex=3",
        TableModel(task="regress", target="body_mass_g", feature_weights={"sex": 3}),
        {"cv": 2},
    ),
    ("select -m wilson --metric gower", WilsonEditing(metric="gower"), {"cv": 0}),
    (
        "select -k 5",
        TableModel(["wilson", HartCondensing(metric="hvdm")], n_neighbors=5),
        {"cv": 0},
    ),
    ("cluster -k 3 -t class", TableModel(KMeans(3), target="class"), {}),
    ("cluster -k 2-4 -t class", TableModel(KMeans(), n_clusters=range(2, 5), target="class"), {}),
]


@pytest.mark.parametrize(("command", "model", "arguments"), PAIRS, ids=[c for c, *_ in PAIRS])
def test_a_call_finds_what_the_command_does_and_its_model_is_served(
    shell, command, model, arguments
):
    evaluation = evaluate(model, "penguins.csv", **arguments)
    assert evaluation.to_dict() == shell.json(f"{command} penguins.csv -o theirs.csv")
    evaluation.write("ours.csv", "kept" if command.startswith("select") else "all")
    assert Path("ours.csv").read_text() == Path("theirs.csv").read_text()

    model, table = evaluation.model, read_table("penguins.csv")
    expected = model.predict(table).tolist()
    vecinos.save(model, "m")
    assert shell.json("predict m penguins.csv")["predictions"] == expected
    loaded = vecinos.load("m")
    for copy in loaded, pickle.loads(pickle.dumps(model)):
        assert (copy.predict(table).tolist(), copy.notes_) == (expected, model.notes_)
    refitted = evaluate(loaded, table, **arguments | {"cv": 0}).model
    assert refitted.predict(table).tolist() == expected


def test_every_kind_of_table_gets_the_commands_answers(shell, blobs):
    facts = shell.json("classify train.csv new.csv --probabilities")
    for read in pl.read_csv, pd.read_csv, read_table, Path:
        model, new = TableModel().fit(read("train.csv")), read("new.csv")
        assert model.predict(new).tolist() == facts["predictions"]
        assert model.predict_proba(new).T.tolist() == [*facts["columns"].values()]
        assert model.score(new) == facts["accuracy"]
        assert (model.features_, model.estimator_.n_neighbors_) == ([*"xyz"], facts["n_neighbors"])


def test_an_evaluation_prints_as_the_command_does(shell, blobs):
    printed = shell.ok("classify train.csv new.csv").out
    assert f"{evaluate(None, 'train.csv', test='new.csv')}\n" == printed


def test_explanations_are_the_commands(shell, blobs):
    facts = shell.json("classify train.csv new.csv -k 3 --min-votes 3 --explain")
    frame = TableModel(n_neighbors=3, min_votes=3).fit("train.csv").explain("new.csv")
    expected = {"prediction": facts["predictions"]} | facts["columns"]
    assert frame.to_dict(as_series=False) == expected


def test_a_comparison_is_the_commands(shell, blobs):
    rivals = ["hart", [WilsonEditing(), HartCondensing()]]
    ours = TableModel(metric="manhattan").compare("train.csv", rivals, cv=3).to_dict()
    theirs = shell.json("compare train.csv -m hart,wilson+hart --metric manhattan --folds 3")
    for score in ours["methods"] + theirs["methods"]:
        assert score.pop("seconds") > 0
    assert ours == theirs
    by_text = TableModel().compare("train.csv", "hart, wilson+hart", cv=2).to_dict()["methods"]
    assert [score["name"] for score in by_text] == ["all rows", "hart", "wilson+hart"]


def test_dropped_rows_are_the_commands(shell, blobs):
    shell.ok("select train.csv --dropped dropped.csv")
    evaluation = evaluate(["wilson", "hart"], "train.csv", cv=None)
    assert evaluation.to_frame("dropped").equals(pl.read_csv("dropped.csv"))
    assert len(evaluation.to_frame("kept")) == evaluation.to_dict()["kept"]


def test_a_commands_file_is_served_from_python(shell):
    facts = shell.json("classify penguins.csv penguins.csv --folds 0 --metric l2 -k 3-9 --save m")
    model = TableModel.load("m")
    assert model.predict(pd.read_csv("penguins.csv")).tolist() == facts["predictions"]
    assert model.n_neighbors == [*range(3, 10)]
    assert any("one-hot" in note for note in model.notes_)
    assert vecinos.load("m").predict("penguins.csv").tolist() == facts["predictions"]
    assert isinstance(vecinos.load("m").estimator_, KNeighborsClassifier)


@pytest.mark.parametrize("name", ["classify", "regress", "select", "cluster", "text"])
def test_a_released_file_answers_and_can_learn_again(shell, name):
    write_tables()
    train, new = ("texts.csv",) * 2 if name == "text" else ("train.csv", "new.csv")
    expected = json.loads((FOLDER / f"version1/cli-{name}.json").read_text())["predictions"]
    model = TableModel.load(FOLDER / f"version1/cli-{name}.vecinos")
    assert model.predict(new).tolist() == pytest.approx(expected)
    assert model.fit(train).predict(new).tolist() == pytest.approx(expected)
