from datetime import date, timedelta

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from vecinos import TableModel, fill, read_table


def shops(n=200):
    rng = np.random.default_rng(0)
    size = rng.uniform(0, 100, n)
    columns = {
        "area": size,
        "staff": (size / 5).astype(int),
        "kind": np.where(size > 50, "large", "small"),
        "lift": size > 30,
        "opened": [date(2020, 1, 1) + timedelta(int(days)) for days in 10 * size],
    }
    return pl.DataFrame(columns)


def without(frame, **rows):
    return frame.with_columns(frame[name].clone().scatter(its, None) for name, its in rows.items())


@pytest.mark.parametrize("container", [lambda frame: frame, pl.DataFrame.to_pandas])
def test_cells_of_every_kind_are_filled_and_marked(container):
    truth, holes = shops(), {name: [at, 9] for at, name in enumerate(["staff", "kind", "opened"])}
    holes |= {"area": [3], "lift": [4]}
    result = fill(container(without(truth, **holes)))
    frame = result.to_frame()
    assert result.to_dict()["filled"] == holes
    assert frame["filled"][[0, 5, 9]].to_list() == ["staff", None, "staff, kind, opened"]
    assert frame[10:]["area"].equals(truth[10:]["area"])
    assert frame.select("kind", "lift").equals(truth.select("kind", "lift"))
    assert (frame["area"] - truth["area"]).abs().max() < 4
    assert (frame["staff"] - truth["staff"]).abs().max() <= 1
    assert (frame["opened"].cast(pl.Date) - truth["opened"]).abs().max() < timedelta(40)


def test_a_number_is_the_columns_value_nearest_to_the_neighbours_mean():
    frame = pd.DataFrame({"x": [0.5, 1, 2, 50, 60], "^y$": [np.nan, 10, 20, 16, 99]})
    assert fill(frame, n_neighbors=2).to_frame().row(0)[1] == 16


def test_filled_cells_are_written_like_the_others(tmp_path):
    source, lines = tmp_path / "in.csv", ["peso;precio;alta;cp", "1,5;2,50 €;25/01/2020;08001"]
    source.write_text("\n".join([*lines, "9,5;7,25 €;26/02/2021;28001", "1,6;;?;"]), "utf-8")
    fill(read_table(source, categorical="cp"), n_neighbors=1).write(tmp_path / "out.csv")
    written = (tmp_path / "out.csv").read_text("utf-8").splitlines()
    assert written[1::2] == [f"{lines[1]};", "1,6;2,50 €;25/01/2020;08001;precio, alta, cp"]


def test_a_workbook_colours_the_filled_cells(tmp_path):
    fill(without(shops(), staff=[1])).write(tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [c.coordinate for row in sheet.rows for c in row if c.fill.fill_type] == ["B3"]
    assert isinstance(sheet["B3"].value, int)


def test_held_out_cells_tell_a_predictable_column_from_noise():
    rng = np.random.default_rng(1)
    frame = shops(2000).with_columns(noise=rng.normal(size=2000))
    with pytest.warns(UserWarning, match="neighbours fill 'noise' no better"):
        scores = fill(without(frame, area=[0], kind=[1], noise=[2])).to_dict()["columns"]
    assert scores["area"]["held_out"] == 199
    assert scores["area"]["mae"] < 5
    assert scores["area"]["baseline"] == pytest.approx(25, abs=3)  # of a uniform from 0 to 100
    assert scores["kind"]["accuracy"] > 0.95
    assert scores["kind"]["baseline"] == pytest.approx(0.5, abs=0.1)
    assert scores["noise"]["mae"] > 0.7  # as it could not be if the cells were seen


def test_an_extreme_value_stays_but_is_copied_nowhere():
    frame = shops().sort("area")
    frame = without(frame.with_columns(frame["area"].clone().scatter(100, 1e7)), area=[101])
    assert fill(frame).to_frame()["area"][100:102].to_list() == [
        1e7,
        pytest.approx(shops()["area"].median(), abs=4),
    ]


def test_columns_left_out_or_wholly_empty_stay_empty():
    frame = without(shops(), staff=[0]).with_columns(nothing=pl.lit(None, pl.Float64))
    result = fill(frame, ignore="staff", keep="nothing")
    assert (repr(result), result.to_dict()["filled"]) == ("No cell to fill", {})
    assert result.to_frame()["staff"][0] is None


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_the_column_of_marks_is_neither_a_feature_nor_the_target(tmp_path, name):
    frame = without(shops(), staff=[1, 5], area=[5]).select("area", "staff", "kind")
    fill(frame).write(tmp_path / name)
    model = TableModel(n_neighbors=1).fit(tmp_path / name)
    assert model.features_ == ["area", "staff"]
    assert model.predict(frame[:1]).tolist() == [frame["kind"][0]]


def test_a_row_with_no_cell_gets_the_usual_values_and_not_the_first_rows():
    rows = [*((kg, "cat") for kg in range(1, 7)), *((kg, "dog") for kg in range(20, 29))]
    frame = pl.DataFrame([*rows, (None, None)], ["kg", "kind"], orient="row")
    assert fill(frame).to_frame().row(-1)[:2] == (21, "dog")
