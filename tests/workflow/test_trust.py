"""What an evaluation says of how far its model can be trusted."""

import pickle
import re
import warnings

import numpy as np
import polars as pl
import pytest

import vecinos
from tests.report.test_page import Parsed
from vecinos import KNeighborsRegressor, TableModel, evaluate
from vecinos.report.glossary import GLOSSARY
from vecinos.runtime.notes import Caution
from vecinos.workflow.evaluation import assessment
from vecinos.workflow.evaluation.summary import amount

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def cautions(model, table, **arguments):
    notes = evaluate(model, table, **arguments).notes
    return "\n".join(note for note in notes if isinstance(note, Caution))


def regressor(k=10, **arguments):
    return TableModel(KNeighborsRegressor(k), **arguments)


@pytest.fixture
def at_risk(customers):
    """Those who call often are likelier to leave, though most of them stay."""
    draws = np.random.default_rng(1).random(len(customers))
    leaves = draws < np.where(customers["calls"] >= 3, 0.4, 0.02)
    return customers.with_columns(left=np.where(leaves, "yes", "no"))


@pytest.fixture
def houses():
    """The price follows the area alone, and large houses' less closely."""
    rng = np.random.default_rng(0)
    area = rng.uniform(40, 400, 900)
    price = 1000 * area * rng.normal(1, 0.2, 900)
    return pl.DataFrame({"floor": rng.integers(9, size=900), "area": area, "price": price})


def test_a_model_no_better_than_its_baseline_is_called_so(shell, customers):
    customers.write_csv("train.csv")
    err = shell.ok("classify train.csv -k 5 --folds 3").err
    assert "no better than its baseline, which always answers 'no'; try --feature-weights" in err
    assert "hardly ever finds the rare class 'yes'" in err
    assert "of its 33 rows" in err
    assert "try --class-weight balanced, or rank new rows by --probabilities" in err
    err = shell.ok("regress train.csv -t age -k 9 --folds 2").err
    assert "than always answering the mean" in err


def test_taking_the_advice_ends_the_warnings(at_risk):
    arguments = {"n_neighbors": 35, "features": ["calls", "age"]}
    assert "rare class" in cautions(TableModel(**arguments), at_risk)
    assert cautions(TableModel(class_weight="balanced", **arguments), at_risk) == ""


def test_good_models_get_no_warning(penguins, houses):
    assert cautions(TableModel(n_neighbors=5), penguins) == ""
    assert cautions(TableModel(n_neighbors=5, max_distance=0.05), penguins) == ""
    assert cautions(regressor(), houses[:600], test=houses[600:]) == ""


@pytest.mark.parametrize(
    "name", ["crx", "german-credit", "glass", "iris", "segment", "wine", "zoo"]
)
def test_public_data_raise_no_alarm(data_dir, name):
    said = cautions(TableModel(), data_dir / f"{name}.csv", cv=3)
    assert not re.search("better than|rare class|alone gives|as far from", said)


@pytest.mark.parametrize("arguments", [{}, {"min_share": 0.8}, {"select": "wilson"}])
def test_auc_and_gains_follow_their_definitions(at_risk, arguments):
    new, model = at_risk[200:], TableModel(n_neighbors=15, **arguments)
    found = evaluate(model, at_risk[:200], test=new)
    assert np.array_equal(found.predictions, found.model.predict(new))
    shares, leaves = found.model.predict_proba(new)[:, 1], new["left"].to_numpy() == "yes"
    pairs = np.sign(shares[leaves, None] - shares[~leaves])
    facts = found.to_dict()
    assert (facts["rare_class"], facts["auc"]) == ("yes", pytest.approx((pairs.mean() + 1) / 2))
    by_rank = [leaves[shares == share].mean() for share in np.sort(shares)[::-1]]
    assert facts["gains"] == pytest.approx(np.cumsum(by_rank)[9::10] / leaves.sum())


def test_new_rows_without_labels_still_get_a_score(shell, at_risk, monkeypatch):
    at_risk.write_csv("train.csv")
    at_risk.drop("left").head(9).write_csv("new.csv")
    command = "classify train.csv new.csv -k 5"
    alone, facts = shell.json("classify train.csv -k 5"), shell.json(command)
    assert {"accuracy", "auc"} <= facts["cross_validation"].keys() - facts.keys()
    assert facts["cross_validation"].items() <= alone.items()
    run = shell.ok(command)
    assert len(run.out.splitlines()) == 10
    assert "by 10-fold cross-validation of 'train.csv'" in run.err
    assert "cross_validation" not in shell.json(f"{command} --folds 0")
    assert "the model is not scored" in shell.ok("classify train.csv new.csv -k 300").err
    monkeypatch.setattr(assessment, "_STAND_IN_ROWS", 50)
    assert "of 60 rows), by 2 folds of 10-fold" in shell.ok(command).err


def test_that_score_chooses_k_in_each_fold(houses, monkeypatch):
    choices, choose = [], vecinos.choose_n_neighbors
    monkeypatch.setattr(
        vecinos, "choose_n_neighbors", lambda *a, **k: choices.append(1) or choose(*a, **k)
    )
    model, new = regressor(n_neighbors="loo"), houses[:3].drop("price")
    evaluate(model, houses, test=new)
    assert len(choices) == 1 + 10


def test_a_saved_model_names_empty_and_rescaled_columns(shell, customers):
    customers[:200].write_csv("train.csv")
    shell.ok("classify train.csv -k 5 --folds 0 --save model")

    def warnings_of(**columns):
        customers[200:].drop("left").with_columns(**columns).write_csv("new.csv")
        lines = shell.ok("predict model new.csv").err.splitlines()
        return [line for line in lines if line.startswith("warning")]

    assert warnings_of() == []
    (empty,) = warnings_of(contract=None, calls=None)
    assert "leaves 'contract', 'calls' empty" in empty
    for factor in 100, 0.01:
        (far,) = warnings_of(fee=pl.col("fee") * factor)
        assert "column 'fee' of 'new.csv' is outside the training range, 12 to" in far
        assert "in 100 rows of 100" in far
    (one,) = warnings_of(age=pl.when(pl.int_range(100) == 5).then(1985).otherwise("age"))
    assert "in 1 row of 100, such as 1,985 on line 7" in one
    (one,) = warnings_of(age=pl.when(pl.int_range(100) == 5).then(250).otherwise("age"))
    assert "such as 250 on line 7" in one


def test_predict_warns_of_drift_but_not_of_later_dates(customers):
    dated = customers.with_columns(day=(19_000 + pl.int_range(300)).cast(pl.Date))
    model = TableModel(target="left", n_neighbors=3).fit(dated[:200])
    with warnings.catch_warnings(action="error"):
        model.predict(dated[200:])
    with pytest.warns(UserWarning, match="column 'fee'"):
        model.predict_proba(dated[:1].with_columns(fee=4500))


def test_importance_finds_the_column_that_matters(at_risk, houses, penguins):
    def losses(model, table, **arguments):
        return evaluate(model, table, importance=True, **arguments).to_dict()["importance"]

    of_price = losses(regressor(), houses, test=houses[:5])
    # Shuffling all that a model knows turns an R² of r into −r.
    assert of_price == pytest.approx({"floor": 0, "area": 2 * 0.8}, abs=0.15)
    of_leaving = losses(TableModel(n_neighbors=25), at_risk)
    assert of_leaving.pop("calls") > 0.15 > 2 * max(of_leaving.values())
    of_species = losses(TableModel(n_neighbors=5), penguins)
    assert of_species["bill_length_mm"] > 0.05 > of_species["year"]


def test_importance_gives_no_credit_for_memorising(customers):
    found = evaluate(regressor(1, target="age"), customers, importance=True).to_dict()
    assert max(found["importance"].values()) < 0.3


def test_ranges_hold_nine_in_ten_and_widen_with_the_noise(houses):
    found = evaluate(regressor(), houses[:500], test=houses[500:], ranges=True)
    rows = found.to_frame().with_columns(
        holds=pl.col("price").is_between("low", "high"), width=pl.col("high") - pl.col("low")
    )
    assert found.to_dict()["coverage"] == rows["holds"].mean() == pytest.approx(0.9, abs=0.04)
    small, large = (rows.filter(side)["width"] for side in (rows["area"] < 130, rows["area"] > 310))
    assert large.mean() > 1.4 * small.mean()


def test_ranges_on_the_command_line(shell, houses):
    houses[7, "price"] = None
    houses[:200].write_csv("train.csv")
    houses[200:210].drop("price").write_csv("new.csv")
    facts = shell.json("regress train.csv -k 9 --ranges -o out.csv --save model")
    out = pl.read_csv("out.csv")
    assert out["prediction"].is_between(out["low"], out["high"]).sum() == 200
    assert facts["coverage"] == pytest.approx(
        out["price"].is_between(out["low"], out["high"]).mean()
    )
    rows = shell.table("regress train.csv new.csv -k 9 --ranges")
    assert rows == shell.table("predict model new.csv --ranges")
    assert [*rows[0]] == ["floor", "area", "prediction", "low", "high"]
    shell.ok("classify penguins.csv -k 1 --folds 0 --save model")
    assert "--ranges needs a model that" in shell.refusal("predict model penguins.csv --ranges")


def test_regression_learns_weights_and_takes_them_by_name(houses):
    learnt = evaluate(regressor(feature_weights="mutual_info"), houses, cv=3).to_dict()
    assert learnt["feature_weights"][1] > 0.9
    named = regressor(feature_weights={"floor": 0}).fit(houses)
    assert named.estimator_.feature_weights_.tolist() == [0, 1]


def report_of(evaluation, path):
    evaluation.to_html(path)
    return Parsed(path.read_text(encoding="utf-8"))


def test_a_report_agrees_with_itself_and_explains_each_term_once(at_risk, tmp_path):
    page = report_of(evaluate(TableModel(n_neighbors=2), at_risk, cv=3), tmp_path / "page.html")
    assert "used: k = 2" in page.figure_texts()[0]
    assert {"Model: k = 2, hvdm distance", "Gains by rank", "Which columns matter"} <= {*page.texts}
    text = " ".join(page.texts)
    assert {text.count(meaning) for meaning in GLOSSARY.values()} == {0, 1}
    for term in "Accuracy is", "AUC is", "Cross-validation splits", "Precision is", "Recall is":
        assert term in text


def test_a_report_writes_amounts_as_people_do(houses, tmp_path):
    priced = houses[:200].with_columns(price=pl.format("${}", (10 * pl.col("price")).round()))
    found = evaluate(regressor(), priced, cv=3)
    page, facts = report_of(found, tmp_path / "page.html"), found.to_dict()
    assert page.texts.count(f"${facts['rmse']:,.0f}") == 2
    assert "2,000,000" in page.figure_texts()[1]


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (1234.6, "", "1,235"),
        (0.00002, "", "0.00002"),
        (-12.5, "$", "-$12.50"),
        (2.5e6, "€", "2,500,000 €"),
        (12.5, "%", "12.5%"),
        (0, "kg", "0 kg"),
        (-1e300, None, "-1e+300"),
    ],
)
def test_amounts(value, unit, text):
    assert amount(value, unit) == text


def test_ranges_hold_for_new_groups():
    """Each patient's visits are alike, and say nothing of another patient's."""
    rng, patient = np.random.default_rng(0), np.arange(2400) // 8
    x, y = (rng.normal(size=300)[patient] + rng.normal(0, 1e-4, 2400) for _ in range(2))
    visits = pl.DataFrame({"patient": patient, "x": x, "y": y})
    model = TableModel(KNeighborsRegressor(3), target="y", group="patient")
    found = evaluate(model, visits[:1200], test=visits[1200:], ranges=True)
    assert found.to_dict()["coverage"] == pytest.approx(0.9, abs=0.06)
    loaded = pickle.loads(pickle.dumps(found.model))
    again = evaluate(loaded, None, test=visits[1200:], ranges=True)
    assert again.to_frame().equals(found.to_frame())
