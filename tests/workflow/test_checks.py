"""Leaking columns and extreme values are named, and honest tables are left in peace."""

import numpy as np
import polars as pl
import pytest

from vecinos import TableModel
from vecinos.workflow.checks.extreme_values import extreme_values
from vecinos.workflow.checks.leaks import leaking_columns

LEFT = pl.col("left") == "yes"
ROW = pl.int_range(pl.len())
LEAKS = {
    "a copy": pl.when(LEFT).then(pl.lit("closed")).otherwise(pl.lit("active")),
    "a number given in the target's order": pl.col("left").rank("ordinal") * 3 + 10_000,
    "a cell that only leavers have": pl.when(LEFT).then(pl.col("age") * 1.5),
    "a copy with slips": (LEFT ^ (ROW % 150 == 7)).cast(pl.String),
}


def leaks(table, target):
    return leaking_columns(table.drop(target), np.array(table.get_column(target).to_list()))


@pytest.mark.parametrize("leak", LEAKS.values(), ids=LEAKS)
def test_a_leaking_column_is_named(shell, customers, leak):
    customers.with_columns(status=leak).write_csv("train.csv")
    err = shell.ok("classify train.csv -t left -k 3 --folds 0").err
    assert err.count("alone gives") == 1
    assert "warning: column 'status' alone gives 'left' away" in err
    assert "try --ignore status" in err


def test_a_number_leaks_through_any_rising_function(customers):
    assert leaks(customers.with_columns(tax=pl.col("fee").log()), "fee") == ["tax"]


def test_honest_columns_do_not_leak(customers, penguins):
    assert leaks(penguins, "class") == leaks(customers, "fee") == []
    in_order = customers.sort("left").with_columns(same=1, code=ROW.cast(pl.String))
    assert leaks(in_order, "left") == []


def test_an_extreme_value_is_named_by_its_line(shell, customers):
    customers[9, "fee"] = 4500
    customers[2, "plan"] = None
    customers.write_csv("train.csv")
    err = shell.ok("classify train.csv -t plan -k 3 --folds 0").err
    assert "warning: line 11, column 'fee': '4500.0' is " in err
    with pytest.warns(UserWarning, match="column 'fee'.*correct or empty the cell"):
        TableModel(target="left", n_neighbors=3).fit(customers)


def test_extreme_values_do_not_hide_one_another(customers):
    customers[[3, 8, 20], "fee"] = [4500, 4400, -90_000]
    assert [cell[:2] for cell in extreme_values(customers)] == [(20, "fee"), (3, "fee"), (8, "fee")]


def test_long_tails_and_rare_flags_are_not_extreme():
    rng = np.random.default_rng(0)
    tails = {f"income{at}": rng.lognormal(10, 1, 500) for at in range(50)}
    others = {"flag": np.arange(500) == 3, "same": np.ones(500), "none": np.full(500, np.nan)}
    assert extreme_values(pl.DataFrame(tails | others).cast(pl.Float64)) == []
