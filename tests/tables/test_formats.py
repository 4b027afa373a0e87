"""The same table in every form that people save it in, damaged files, and the limits."""

import gzip
import io
import random
import subprocess
import sys
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from tests.tables.workbooks import cell, workbook
from vecinos import TableIndex
from vecinos.runtime.errors import InputError
from vecinos.tables import choose_features, limits, open_table, write_table

COLUMNS = {
    "isla": ["Cádiz", "León", "Cádiz", None],
    "peso": [1234.5, None, -2.25, 1.125],
    "clase": ["a", "NA", "a", "b"],
}
ROWS = [list(COLUMNS), *map(list, zip(*COLUMNS.values(), strict=True))]
TEXT = pl.DataFrame(COLUMNS).write_csv()
ARFF = """% a comment
@RELATION 'some islands'
@ATTRIBUTE isla {Cádiz, León}
@ATTRIBUTE peso\tINTEGER
@ATTRIBUTE 'clase' string
@DATA
Cádiz,1234.5,a
% another
León,?,NA
'Cádiz',-2.25,a
?,1.125,b
"""
KEEL = """@relation islands
@attribute isla{Cádiz, León}
@attribute peso real[-2.25,1234.5]
@attribute clase {a, NA, b}
@inputs isla, peso
@outputs clase
@data
Cádiz, 1234.5, a
León, <null>, NA
Cádiz, -2.25, a
<null>, 1.125, b
"""


def parquet(columns):
    content = io.BytesIO()
    pl.DataFrame(columns).write_parquet(content)
    return content.getvalue()


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


FORMS = {
    **{encoding: TEXT.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")},
    "gzip": gzip.compress(TEXT.encode(), mtime=0),
    "quoted": pl.DataFrame(COLUMNS).write_csv(quote_style="always").encode(),
    "xlsx": workbook(data=ROWS),
    "xlsx with a cover": workbook(
        cover=[["Survey"]], data=[["Title"], [], *ROWS, [], ["(*) note"]]
    ),
    "parquet": parquet(COLUMNS),
    "arff": ARFF.encode(),
    "keel": KEEL.replace("\n", "\r\n").encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_values(values, form):
    assert values(FORMS[form]) == COLUMNS


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMS["gzip"])))
    assert open_table("-").numbers("peso").to_list() == COLUMNS["peso"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("rows", [8190, 8191, 100_000])
def test_a_late_first_accent(read, encoding, rows):
    text = "x,yy\n" + "1,a\n" * rows + "2,ñ\n" * rows
    assert read(text.encode(encoding)).labels("yy")[-1] == "ñ"


def test_the_encoding_can_be_named(read):
    assert read("x,y\n1,привет\n".encode("koi8-r"), encoding="koi8-r").labels("y")[0] == "привет"
    with pytest.raises(InputError, match=r"is not utf-8 .*encoding="):
        read(FORMS["cp1252"], encoding="utf-8")


def test_sheets(read, notes):
    book = workbook(train=[["a"], [1]], Test=[["b"], [2]])
    assert [read(book, sheet=sheet).names for sheet in (None, "test", "2")] == [["a"], ["b"], ["b"]]
    assert "sheet=... chooses among 'train', 'Test'" in notes[0]
    with pytest.raises(InputError, match="no sheet 'x'; sheet takes 'train', 'Test'"):
        read(book, sheet="x")


def test_a_workbooks_numbers_are_not_mistaken_for_its_text(values):
    book = workbook(data=[["stored", "typed"], [1.234, "1.234"], [7, "2,5"]])
    with pytest.raises(ValueError, match=r"column 'typed': '1.234' may have decimals or thousands"):
        values(book)
    assert values(book, decimal=",") == {"stored": [1.234, 7], "typed": [1234, 2.5]}


def test_declared_categories_stay_categories(values):
    assert values("@relation r\n@attribute n {1,2}\n@data\n2\n1\n") == {"n": ["2", "1"]}


def test_arff_dates_and_sparse_rows(values):
    top = (
        '@relation r\n@attribute d date "yyyy-MM-dd"\n@attribute x real\n@attribute y real\n@data\n'
    )
    assert values(top + "{0 1970-01-03, 2 5}\n") == {"d": [2], "x": [0], "y": [5]}


def test_parquet_types(values, read, tmp_path):
    stored = {"d": [date(1970, 1, 3)], "t": [datetime(1970, 1, 1, 6)], "b": [True], "x": [np.nan]}
    assert values(parquet(stored)) == {"d": [2], "t": [0.25], "b": ["true"], "x": [None]}
    table = read(parquet({"x": [1.5], "list": [["a", "b"]]}))
    with pytest.raises(InputError, match=r"column 'list'.*ignore="):
        choose_features(table)
    write_table(table, tmp_path / "copy.parquet")
    assert pl.read_parquet(tmp_path / "copy.parquet").equals(table.cells)


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "f2", "u1", "U3"])
@pytest.mark.parametrize("order", "CF")
def test_npy(values, dtype, order):
    array = np.array([[1, 2], [3, 4], [5, 6]]).astype(dtype, order=order)
    assert values(npy(array)) == {"column_1": [1, 3, 5], "column_2": [2, 4, 6]}


def test_npy_of_one_column_or_of_records(values):
    assert values(npy(np.array([1.5, 2]))) == {"column_1": [1.5, 2]}
    assert values(npy(np.array([(1.5, "a")], "f8,U1"))) == {"f0": [1.5], "f1": ["a"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy(np.zeros((2, 2, 2))), "not rows and columns"),
        (npy(np.array([{}, []], object)), "save numbers or strings"),
        (npy(np.zeros((9, 2)))[:-8], "not a readable .npy"),
        (npy(np.array([1, np.inf])), "line 2.* not a finite number"),
        (FORMS["gzip"][:-9], "damaged gzip"),
        (FORMS["xlsx"][:-30], "not a readable xlsx"),
        (FORMS["parquet"][:-9], "not a readable Parquet"),
        (ARFF.replace("León,?", "Lugo,?"), "Lugo.* line 9"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "not a readable xls "),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "is not text"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_unreadable_files(values, content, message):
    with pytest.raises(InputError, match=message):
        values(content)


def test_parquet_that_would_abort_the_process(read):
    content = io.BytesIO()
    pl.DataFrame({"x": [1.5, None, 2.5, 3.5]}).write_parquet(content, compression="uncompressed")
    four_values, minus_twenty = b",\x15\x08", b",\x15\x27"  # in the header of a page
    with pytest.raises(InputError, match="not a readable Parquet"):
        read(content.getvalue().replace(four_values, minus_twenty))


def test_a_missing_file_or_a_folder(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="cannot be read"):
            open_table(path)


@pytest.mark.parametrize("form", FORMS)
def test_damage_raises_nothing_but_input_errors(values, form):
    rng = random.Random(0)
    refused = 0
    for _ in range(25):
        content = bytearray(FORMS[form])
        at = rng.randrange(len(content))
        content[at : at + rng.choice([1, 3, 999])] = rng.choices(
            b'\0\xff",;\n 1a', k=rng.randrange(3)
        )
        try:
            values(bytes(content))
        except InputError:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("content", "what"),
    [
        (b"1,2\n" * 9000, "the file"),
        (gzip.compress(b"1,2\n" * 9000), "the unpacked file"),
        (workbook(data=[["a" * 30_000]]), "the unpacked workbook"),
        (parquet({"x": [f"{n:0100}" for n in range(500)]}), "the unpacked table"),
        (parquet({"x": ["a" * 500] * 100}), "the unpacked table"),
    ],
    ids=["text", "gzip", "xlsx", "parquet", "parquet with repeats"],
)
def test_the_limit_on_bytes(read, monkeypatch, content, what):
    monkeypatch.setattr(limits, "MAX_BYTES", 20_000)
    with pytest.raises(InputError, match=f"{what} is larger than the limit of 20,000 bytes"):
        read(content)


def test_the_limit_on_the_ratio_of_compression(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 800_000)
    assert len(read(gzip.compress(b"1,2\n" * 25_000))) == 25_000
    with pytest.raises(InputError, match="200 times its packed size"):
        read(gzip.compress(b"1,2\n" * 25_001))


def test_the_limits_on_columns_and_cells(read):
    with pytest.raises(InputError, match="100,001 columns are more than the limit"):
        read("1," * 100_000 + "1\n")
    with pytest.raises(InputError, match="limit of 250,000,000 cells"):
        read(workbook(data=f'<row r="1">{cell("A1", 1)}{cell("XFD1048576", 1)}</row>'))
    with pytest.raises(InputError, match="limit of 250,000,000 cells"):
        read(npy(np.zeros((9, 2))).replace(b"(9, 2), }        ", b"(900000000, 2), }"))
    with pytest.raises(InputError, match="line 5001 has 5,001 fields, far more than the others"):
        read("1,2\n" * 5000 + "," * 5000 + "\n")


def test_importing_is_light():
    heavy = "{'numba', 'sklearn', 'pandas', 'pyarrow'}"
    code = f"import sys, vecinos.tables; sys.exit(str({heavy} & set(sys.modules)))"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True).stderr.strip() == b"set()"
    )


def test_parquet_that_is_named_txt_is_searched_as_a_table(tmp_path):
    pl.DataFrame({"x": [1.5, 2.5, 9.5]}).write_parquet(path := tmp_path / "rows.txt")
    assert TableIndex().fit(path).search([9.0], n=1)["x"].to_list() == [9.5]
