"""Scores hold on new data: where nothing can be learnt, none says that something was."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import vecinos
from vecinos import InputError, TableModel, evaluate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
BOTH_RULES = pytest.mark.parametrize("k", [None, 1], ids=["learned", "classical"])


def noise(n_rows, width=5, seed=0):
    rng = np.random.default_rng(seed)
    table = pl.DataFrame(rng.normal(size=(n_rows, width)))
    return table.with_columns(pl.Series("result", rng.choice(["ill", "well"], n_rows)))


def said(evaluation, words):
    return any(words in note for note in evaluation.notes)


@BOTH_RULES
@pytest.mark.parametrize("jitter", [0, 0.01])
def test_copies_stay_in_one_fold(k, jitter):
    table, rng = noise(200), np.random.default_rng(1)
    again = table.with_columns(
        table[name] + jitter * rng.normal(size=200) for name in table.columns[:-1]
    )
    found = evaluate(TableModel(n_neighbors=k), pl.concat([table, again]), cv=4)
    assert found.to_dict()["accuracy"] < 0.62
    assert said(found, "copies stay in one fold")


def test_rows_that_agree_for_want_of_values_are_no_copies():
    flags = np.random.default_rng(0).integers(0, 2, (400, 2))
    table = pl.DataFrame(flags).with_columns(pl.Series("result", flags[:, 0] != flags[:, 1]))
    found = evaluate(TableModel(), table[:300], cv=3)
    assert found.to_dict()["accuracy"] == 1
    assert evaluate(TableModel(), table[:300], test=table[300:]).to_dict()["scored"] == 100


def visits(name, spell=str):
    person, rng = np.repeat(np.arange(90), 4), np.random.default_rng(2)
    table = noise(90)[person]
    table = table.with_columns(table[c] + 0.2 * rng.normal(size=360) for c in table.columns[:-1])
    return table.insert_column(0, pl.Series(name, [spell(at) for at in person.tolist()]))


@BOTH_RULES
@pytest.mark.parametrize(
    ("name", "spell"), [("Subject", int), ("id_paciente", "P{}".format), ("mouse", "M-{}".format)]
)
def test_a_subjects_rows_are_tested_together(k, name, spell):
    found = evaluate(TableModel(n_neighbors=k), visits(name, spell), cv=4)
    assert found.to_dict()["accuracy"] < 0.68
    assert name not in found.to_dict()["features"]


def test_a_subject_that_is_ignored_still_groups_and_one_that_is_kept_does_not():
    table = visits("patient_id")
    ignored = evaluate(TableModel(n_neighbors=1, ignore="patient_id"), table, cv=4)
    kept = evaluate(TableModel(n_neighbors=1, keep="patient_id"), table, cv=4)
    assert ignored.to_dict()["accuracy"] < 0.68 < 0.9 < kept.to_dict()["accuracy"]


def test_a_few_shops_or_school_subjects_are_features():
    rng = np.random.default_rng(0)
    table = noise(600).insert_column(0, pl.Series("store_id", rng.integers(0, 12, 600)))
    table.insert_column(
        0, pl.Series("subject", rng.choice(["art", "maths", "law", "music", "latin", "greek"], 600))
    )
    assert TableModel(n_neighbors=1).fit(table).features_[:2] == ["subject", "store_id"]


def walk(n_rows=400):
    rng = np.random.default_rng(3)
    days = [dt.date(2022, 1, 1) + dt.timedelta(day) for day in range(n_rows)]
    other, price = rng.normal(size=(2, n_rows)).cumsum(axis=1)
    return pl.DataFrame({"day": days, "other": other, "price": price})


@pytest.mark.parametrize(
    "order", [np.arange(400), np.arange(400)[::-1], np.arange(400) * 151 % 400]
)
def test_rows_that_follow_a_date_are_predicted_from_earlier_ones(order):
    """One neighbour by the date alone is the last day before the stretch that is tested."""
    table = walk().drop("other")
    found = evaluate(TableModel(n_neighbors=1), table[order], cv=4)
    predicted = found.predictions[np.argsort(order)]
    assert (
        predicted[200:].tolist()
        == table["price"].gather(np.repeat([199, 249, 299, 349], 50)).to_list()
    )
    assert found.to_dict()["scored"] == 200
    assert "on later rows" in str(found)


def test_time_can_be_named_or_turned_off(shell):
    table = walk().with_columns(day=pl.int_range(400) * 7 % 400).rename({"day": "batch"})
    table.write_csv("t.csv")
    assert shell.json("regress t.csv -k 3 --folds 2")["scored"] == 400
    assert shell.json("regress t.csv -k 3 --folds 2 --time batch")["scored"] == 200
    walk().write_csv("walk.csv")
    shuffled, later = (
        shell.json(f"regress walk.csv --folds 4 {flag}")["r2"] for flag in ("--time none", "")
    )
    assert later < shuffled - 0.2
    with pytest.raises(InputError, match="needs a date or a number"):
        evaluate(TableModel(target="other"), walk().with_columns(price=pl.lit("a")), time="price")


@pytest.mark.parametrize("place", [5, 2])
def test_fill_gives_no_target_away(tmp_path, place):
    table, rng = noise(500), np.random.default_rng(1)
    gaps = (
        table[name].scatter(np.flatnonzero(rng.random(500) < 0.4), None) for name in table.columns
    )
    table = table.with_columns(gaps)
    table = table.drop("result").insert_column(place, table["result"])
    vecinos.fill(table, n_neighbors=1).write(tmp_path / "filled.csv")
    found = evaluate(TableModel(target="result", n_neighbors=1), tmp_path / "filled.csv", cv=4)
    assert found.to_dict()["accuracy"] < 0.6
    assert found.to_dict()["scored"] == table["result"].count()


@pytest.mark.parametrize(
    "command",
    [
        "classify t.csv t.csv --folds 0 --explain --probabilities",
        "cluster t.csv -k 2 -t result",
        "fill t.csv",
    ],
)
def test_what_a_command_has_added_is_neither_target_nor_feature(shell, command):
    table = noise(60, 3)
    table[0, 0] = None
    table.write_csv("t.csv")
    shell.json(f"{command} -o out.csv")
    facts = shell.json("classify out.csv -k 1 --folds 2")
    assert (facts["target"], facts["features"]) == ("result", table.columns[:3])


def test_the_only_labels_of_a_table_are_its_target_whatever_their_name():
    table = noise(40).rename({"result": "prediction"})
    assert TableModel(n_neighbors=1).fit(table).classes_.tolist() == ["ill", "well"]


@pytest.mark.parametrize("options", [{}, {"n_neighbors": 1}, {"metric": "gower"}], ids=str)
def test_new_rows_that_were_learnt_do_not_count(options):
    table = noise(300)
    both = evaluate(TableModel(**options), table[:200], test=table[100:])
    fresh = evaluate(both.model, None, test=table[200:]).to_dict()
    for facts in both.to_dict(), evaluate(both.model, None, test=table[100:]).to_dict():
        assert (facts["scored"], facts["accuracy"]) == (100, fresh["accuracy"])
        assert len(facts["predictions"]) == 200


def test_new_rows_that_were_all_learnt_give_way_to_the_folds():
    table, model = noise(100), TableModel(n_neighbors=1)
    again = evaluate(model, table, test=table[:50]).to_dict()
    assert again["accuracy"] == evaluate(model, table).to_dict()["accuracy"]


@pytest.mark.parametrize("weights", ["levels", "mutual_info"])
def test_leaving_a_row_out_leaves_it_out_of_learnt_weights(weights):
    """So its own label cannot change what is said of it."""
    X, y = noise(40, 6).drop("result").to_numpy(), np.arange(40) % 2
    model = vecinos.KNeighborsClassifier("loo", feature_weights=weights)
    before = model.fit(X, y).predict_proba(None)
    for row in 0, 7, 20:
        flipped = np.where(np.arange(40) == row, 1 - y, y)
        assert model.fit(X, flipped).predict_proba(None)[row].tolist() == before[row].tolist()
    assert model.explain(None).prediction.tolist() == model.predict(None).tolist()


@BOTH_RULES
def test_a_tight_class_is_not_taken_for_copies(k):
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(30), 5)
    photos = rng.normal(size=(30, 6))[people] + rng.normal(size=(150, 6)) / 1000
    table = pl.DataFrame(photos).with_columns(pl.Series("who", [f"p{at}" for at in people]))
    assert evaluate(TableModel(n_neighbors=k), table, cv=5).to_dict()["accuracy"] == 1
