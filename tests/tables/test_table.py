"""The public `read_table`: files, frames and Parquet as other programs write it."""

import csv
import io
import pickle
import uuid
from datetime import UTC, date, datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from vecinos import read_table
from vecinos.runtime.errors import InputError
from vecinos.tables import choose_features, open_table, write_table

TEXT = """n,x,day,at,code,kind,w,^c$,*
1,1.5,2024-01-31,18:30,08001,a,2 kg,1,p
2,?,,06:00,41001,NA,3 kg,NA,q
3,-2,2024-02-01,,?,?,4.5 kg,3,p
"""
TYPED = {
    "n": [1, 2, 3],
    "x": [1.5, None, -2.0],
    "day": [date(2024, 1, 31), None, date(2024, 2, 1)],
    "at": [time(18, 30), time(6), None],
    "code": ["08001", "41001", None],
    "kind": ["a", "NA", None],
    "w": [2.0, 3.0, 4.5],
    "^c$": [1, None, 3],
    "*": ["p", "q", "p"],
}


@pytest.fixture
def file(tmp_path):
    def file(text):
        (tmp_path / "t.csv").write_text(text)
        return tmp_path / "t.csv"

    return file


def features(source):
    table = open_table(source)
    return choose_features(table).features(table).to_dict(as_series=False)


def as_csv(source, folder):
    write_table(open_table(source), folder / "out.csv")
    return list(csv.DictReader(io.StringIO((folder / "out.csv").read_text())))


def test_the_frame_is_typed(file):
    table = read_table(file(TEXT))
    assert table.frame.to_dict(as_series=False) == TYPED
    assert table.frame.schema == pl.DataFrame(TYPED).schema
    assert "column 'w' is read as numbers in 'kg'" in table.notes
    assert pickle.loads(pickle.dumps(table)).frame.to_dict(as_series=False) == TYPED


@pytest.mark.filterwarnings("ignore:column 'code'")
def test_a_frame_gives_what_its_file_gives(file, tmp_path):
    path = file(TEXT)
    frames = [
        read_table(path),
        read_table(path).frame,
        pl.DataFrame(dict(pd.read_csv(path, dtype=str, keep_default_na=False).to_dict("list"))),
        pd.read_csv(path, dtype=str, keep_default_na=False),
        pd.DataFrame(TYPED, index=[7, 5, 9]),
    ]
    for frame in frames:
        assert features(frame) == features(path)
        assert [*as_csv(frame, tmp_path)[0]] == [*TYPED]


def test_pandas_columns_that_arrow_lacks():
    frame = pd.DataFrame({0: [1, "2", None], 1: pd.cut([1, 5, 5], [0, 2, 9]), 2: [1, 2, 1]})
    frame[2] = frame[2].astype("category")
    expected = {"0": [1, 2, None], "1": ["(0, 2]", "(2, 9]", "(2, 9]"], "2": ["1", "2", "1"]}
    assert features(frame) == expected


def test_nan_and_none_are_nulls():
    columns = {"a": [None, None], "b": [1.5, np.nan]}
    for frame in pd.DataFrame(columns), pl.DataFrame(columns):
        assert read_table(frame).frame.rows() == [(None, 1.5), (None, None)]


def test_the_callers_frame_and_the_table_stay_apart():
    frame = pd.DataFrame(np.ones((2, 2)), columns=["a", "a"])
    table = read_table(frame)
    frame.iloc[0, 0] = 9
    assert table.frame.to_dict(as_series=False) == {"a": [1, 1], "a_2": [1, 1]}
    assert [*frame.columns] == ["a", "a"]


def test_keywords_take_one_value_or_several(file):
    path = file("a;b\n-200;1\n1,5;2\n")
    table = read_table(path, missing=-200, categorical=2)
    assert table.frame.rows() == [(None, "1"), (1.5, "2")]
    assert features(table.frame) == {"a": [None, 1.5], "b": ["1", "2"]}
    assert read_table(table, missing=["1,5", "-200"]).frame.rows() == [(None, "1"), (None, "2")]


def test_an_ambiguous_column_stays_text_with_a_warning(file):
    path = file("a;b\n1.234;x\n5.678;y\n")
    with pytest.warns(UserWarning, match="'1.234' may have decimals or thousands.* decimal=','"):
        assert read_table(path).frame["a"].to_list() == ["1.234", "5.678"]
    assert read_table(path, decimal=",").frame["a"].to_list() == [1234, 5678]


def test_a_keyword_without_effect_gets_a_note(file):
    assert read_table(file("a\n1\n"), sheet=2).notes[1].startswith("sheet does not apply")
    assert read_table(pl.DataFrame({"a": [1]}), header=False).notes[1].startswith("header does not")


@pytest.mark.parametrize(
    ("source", "keywords", "argument"),
    [
        (np.ones((2, 2, 2)), {}, None),
        ("absent.csv", {}, None),
        (pl.DataFrame({"a": [1]}), {"categorical": "b"}, None),
        ("a.csv", {"header": 0}, "header"),
        ("a.csv", {"skip_rows": "1"}, "skip_rows"),
    ],
)
def test_bad_input_is_refused_at_once(source, keywords, argument):
    with pytest.raises(InputError) as refusal:
        read_table(source, **keywords)
    assert refusal.value.argument == argument


def test_a_notebook_gets_cells_and_notes_as_text(file):
    page = read_table(file("<i>title</i>\na,b\n<b>x</b>,1\ny,2\n"))._repr_html_()
    assert "&lt;b&gt;x" in page
    assert "&lt;i&gt;title" in page


@pytest.mark.parametrize("name", [None, "__null_dask_index__", "patient"])
def test_a_stored_index_is_neither_feature_nor_target(tmp_path, name):
    frame = pd.DataFrame({"x": [1.5, 2, 3], "y": [*"aba"]}, pd.Index([7, 7, 9], name=name))
    frame.to_parquet(path := tmp_path / "t.parquet")
    assert [*features(path)] == [*features(frame)] == ["x", "y"]
    assert open_table(path).declared_target == "y"
    assert read_table(path).frame.columns == ["x", "y", *["patient"] * (name == "patient")]
    assert [[*row.values()][2] for row in as_csv(path, tmp_path)] == ["7", "7", "9"]


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "W", "D", "h", "min", "s"])
def test_a_period_is_its_start(tmp_path, frequency):
    periods = pd.PeriodIndex(["2024-05-17 10:20:30", "1960-01-05 00:00:00", None], freq=frequency)
    pd.DataFrame({"p": periods, "x": 1}).to_parquet(path := tmp_path / "t.parquet")
    written = pd.to_datetime([row["p"] or None for row in as_csv(path, tmp_path)])
    assert [*written[:2]] == [*periods.start_time[:2]]
    assert pd.isna(written[2])


def test_a_zone_by_its_offset_and_uuids(tmp_path):
    code, moment = uuid.UUID(int=2**100), datetime(1970, 1, 2, 6, tzinfo=UTC)
    columns = {
        "t": pa.array([moment, None], pa.timestamp("us", "+05:30")),
        "u": pa.array([code.bytes, None], pa.uuid()),
    }
    pq.write_table(pa.table(columns), path := tmp_path / "t.parquet")
    assert read_table(path).frame.rows() == [(moment, str(code)), (None, None)]
    first, _ = as_csv(path, tmp_path)
    assert (datetime.fromisoformat(first["t"]), first["u"]) == (moment, str(code))
