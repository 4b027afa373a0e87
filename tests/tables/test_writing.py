import csv
import gzip
import io
import sys

import numpy as np
import openpyxl
import polars as pl
import pytest

from vecinos.tables import check_destination, open_table, write_table


@pytest.fixture
def written(tmp_path):
    def written(table, added=None, name="out.csv"):
        write_table(table, tmp_path / name, added)
        return (tmp_path / name).read_bytes()

    return written


def test_rows_go_back_as_typed_in_their_dialect(read, written):
    table = read("peso;año\r\n1.234,50;007\r\n?; NA\r\n".encode("cp1252"))
    assert written(table, {"distance": np.array([0.5, np.nan])}).decode() == (
        "\ufeffpeso;año;distance\r\n1.234,50;007;0,5\r\n?; NA;\r\n"
    )


def test_the_suffix_chooses_the_format(read, written):
    table = read("a b\n1   x\n2  y\n")
    assert written(table) == b"a,b\n1,x\n2,y\n"
    assert written(table, name="out.TSV") == b"a\tb\n1\tx\n2\ty\n"
    assert gzip.decompress(written(table, name="out.tsv.gz")) == b"a\tb\n1\tx\n2\ty\n"


def test_parquet_gets_numbers_where_nothing_is_lost(read, written):
    table = read("n;x;code;id;w\n1;1,5;007;12345678901234567891;2 kg\n2;?;010;5;3 kg\n")
    frame = pl.read_parquet(written(table, {"p": ["=a", None]}, "out.parquet"))
    assert frame.row(0) == (1, 1.5, "007", "12345678901234567891", "2 kg", "=a")
    assert frame.dtypes[:2] == [pl.Int64, pl.Float64]


@pytest.mark.parametrize("extreme", ["0000-01-01", "9999-12-31 24:00"])
def test_a_workbook_keeps_a_date_beyond_the_calendar_as_typed(read, written, extreme):
    content = written(read(f"day,x\n2024-01-31,1\n{extreme},2\n"), name="out.xlsx")
    rows = [*openpyxl.load_workbook(io.BytesIO(content)).active.values]
    assert rows[1:] == [("2024-01-31", 1), (extreme, 2)]


def test_no_cell_becomes_a_formula(read, written, tmp_path):
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "-cmd|x"]
    safe = ["-1", "-1.5e-3", "+7", "-", "+", "-5%", "a=b"]
    cells = risky + safe
    table = read("n,=x\n" + "".join(f"5,{cell}\n" for cell in cells), delimiter=",")
    header, *rows = csv.reader(io.StringIO(written(table, {"@p": cells}).decode()))
    assert header == ["n", "'=x", "'@p"]
    assert [row[1:] for row in rows] == [[c, c] for c in ["'" + c for c in risky] + safe]
    again = open_table(tmp_path / "out.csv")
    assert again.labels(again.find("=x")).to_list() == table.labels("=x").to_list()


def test_an_added_column_never_replaces_one(read, tmp_path):
    table = read("x,prediction\n1,a\n")
    write_table(table, tmp_path / "o.csv", {"prediction": ["b"]})
    assert (tmp_path / "o.csv").read_text() == "x,prediction,prediction_2\n1,a,b\n"


def test_a_header_is_made_only_to_name_added_columns(read, written):
    table = read("1,a\n2,b\n5,c\n")
    assert written(table.take([2, 0])) == b"5,c\n1,a\n"
    assert written(table.take([False, True, False]), {"p": [0]}) == b"column_1,column_2,p\n2,b,0\n"
    assert written(table.take([])) == b""


@pytest.mark.parametrize("control", ["\x1b", "\u202e"])
@pytest.mark.parametrize("terminal", [False, True])
def test_standard_output(read, capsys, monkeypatch, terminal, control):
    escape = "\ufffd" if terminal else control
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    write_table(read(f"x,y\n1,ñ{control}[2J\n"), "-")
    assert capsys.readouterr().out == f"x,y\n1,ñ{escape}[2J\n"


def test_the_input_is_never_overwritten(read):
    table = read("x,y\n1,2\n")
    with pytest.raises(ValueError, match="would overwrite the input"):
        write_table(table, table.path, {"p": [1]})
    assert table.path.read_text() == "x,y\n1,2\n"


@pytest.mark.parametrize(
    ("name", "message"),
    [("o.xls", r"\.parquet"), ("no/o.csv", "does not exist"), ("", "a folder")],
)
def test_bad_destinations(tmp_path, name, message):
    with pytest.raises(ValueError, match=message):
        check_destination(tmp_path / name)


def test_a_table_of_no_rows(read, written):
    table = read("x,y\n1,a\n").take([])
    assert written(table) == b"x,y\n"
    assert (
        pl.read_parquet(written(table, name="out.parquet")).shape == table.typed().shape == (0, 2)
    )


def test_answers_that_a_workbook_spells_as_booleans_are_booleans(read, written):
    added = {"flag": ["TRUE", "FALSE"], "word": ["TRUE", "rejected"]}
    sheet = openpyxl.load_workbook(io.BytesIO(written(read(b"x\n1\n2\n"), added, "o.xlsx"))).active
    assert [*sheet.values][1:] == [(1, True, "TRUE"), (2, False, "rejected")]
