"""Every cell comes through writing, `upsert` and `where`, and no file is written over."""

import csv
import datetime as dt
import os
import pickle
import stat
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

import vecinos
from vecinos import TableIndex, TableModel, evaluate, read_table
from vecinos.tables import open_table, write_table

pytestmark = pytest.mark.usefixtures("in_a_folder")

# Each makes a cell from a number below 1000.
WRITERS = {
    "count": str,
    "amount": lambda n: f"{n / 8:.3f}".rstrip("0").removesuffix("."),
    "price": lambda n: f"{n / 4:.2f}",
    "postcode": lambda n: f"0{1000 + n}",
    "phone": lambda n: f"+34600111{n:03}",
    "card": lambda n: f"4111111111111111{n:03}",
    "section": lambda n: f"{1 + n % 3}.{[1, 10, 2, 20][n % 4]}",
    "gene": lambda n: f"{1 + n}E{n % 9}",
    "day": lambda n: str(dt.date(2020, 1, 1) + dt.timedelta(n)),
    "word": lambda n: ["NA", "año", "a,b", 'say "hi"', "two\nlines"][n % 5],
}


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def random_rows(rng, ids):
    """Each column begins with four different cells, which show what it holds."""
    rows = []
    for at, id in enumerate(ids):
        cells = {
            name: write(int(rng.integers(250)) * 4 + at % 4) for name, write in WRITERS.items()
        }
        cells = {name: cell for name, cell in cells.items() if at < 4 or rng.random() > 0.15}
        rows.append(dict.fromkeys(WRITERS, "") | cells | {"id": str(id), "text": f"item {id}"})
    return rows


def saved(rows, path="t.csv"):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [*rows[0]])
        writer.writeheader()
        writer.writerows(rows)
    return path


def meant(name, cell):
    """The value of a cell, by plain Python."""
    reader = {"id": int, "count": int, "amount": float, "price": float}
    return (reader | {"day": dt.date.fromisoformat}).get(name, str)(cell) if cell else None


def meanings(rows):
    return [{name: meant(name, cell) for name, cell in row.items()} for row in rows]


@pytest.mark.parametrize("seed", range(6))
def test_a_table_written_and_read_back_keeps_every_cell(seed):
    rows = random_rows(np.random.default_rng(seed), range(1, 20))
    table = open_table(saved(rows))
    for suffix in "csv", "tsv", "xlsx", "parquet", "csv.gz":
        write_table(table, f"out.{suffix}")
        assert read_table(f"out.{suffix}").frame.to_dicts() == meanings(rows)
    assert Path("out.csv").read_bytes() == Path("t.csv").read_bytes()


@pytest.mark.parametrize("seed", range(6))
def test_upserted_rows_keep_every_cell_and_are_found_by_each(seed):
    rng = np.random.default_rng(seed)
    rows = {row["id"]: row for row in random_rows(rng, range(1, 9))}
    index = TableIndex(id="id", text="text").fit(saved([*rows.values()]))
    for _ in range(3):
        new = random_rows(rng, rng.choice(range(1, 30), rng.integers(1, 7), replace=False))
        rows |= {row["id"]: row for row in new}
        index.upsert(saved(new, "new.csv"))
        vecinos.save(index, "index")
        index = vecinos.load("index")

    held = meanings(sorted(rows.values(), key=lambda row: int(row["id"])))
    found = index.search("item", 99).select(*held[0]).sort("id")
    assert found.to_dicts() == held
    for name, cell in [*rows.values()][-1].items():
        expected = [row["id"] for row in held if row[name] == meant(name, cell)]
        for wanted in cell or None, meant(name, cell):
            assert sorted(index.search("item", 99, where={name: wanted})["id"]) == expected


@pytest.mark.parametrize(
    ("held", "new"),
    [
        (pl.Series([4, 5]), 4.75),
        (pl.Series([4, 5], dtype=pl.Int8), 300),
        (pl.Series([0.5, 1.5], dtype=pl.Float32), 0.1),
        (pl.Series([dt.date(2024, 1, 1)] * 2), dt.datetime(2024, 1, 1, 18, 30)),
    ],
)
def test_a_column_widens_for_a_new_cell(held, new):
    index = TableIndex(id="id", text="text").fit(
        pl.DataFrame({"id": [1, 2], "text": "oak", "x": held})
    )
    index.upsert(pl.DataFrame({"id": 3, "text": "oak", "x": new}))
    assert index.search("oak", where={"x": new}).select("id", "x").rows() == [(3, new)]


def test_a_filter_rounds_nothing():
    index = TableIndex(id="id", text="text").fit(pl.DataFrame({"id": [4, 5], "text": "oak"}))
    assert index.search("oak", where={"id": 4.75}).is_empty()


def test_later_cells_are_read_as_the_first_file_was():
    Path("t.csv").write_text("id;text;day;price\n1;oak;12/25/2024;1.234,50\n2;oak;01/31/2024;9,5\n")
    Path("new.csv").write_text("id;text;day;price\n3;oak;03/04/2024;2.500\n")
    index = pickle.loads(pickle.dumps(TableIndex(id="id", text="text").fit("t.csv")))
    found = index.upsert("new.csv").search("oak", where={"day": "03/04/2024", "price": "2.500"})
    assert found.select("day", "price").rows() == [(dt.date(2024, 3, 4), 2500)]


@pytest.fixture
def evaluation():
    """One whose report has no figure to draw."""
    pl.DataFrame({"x": np.arange(12) ** 2, "y": np.arange(12) / 7}).write_csv("train.csv")
    Path("new.csv").write_text("x\n3\n")
    return evaluate(TableModel(weights=[2, 1]), "train.csv", test="new.csv", cv=0)


@pytest.mark.parametrize("path", ["train.csv", "new.csv", "link.csv", "./folder/../train.csv"])
def test_no_output_replaces_an_input(evaluation, path):
    Path("folder").mkdir()
    Path("link.csv").symlink_to("train.csv")
    before = Path(path).read_bytes()
    for write in evaluation.write, evaluation.to_html:
        with pytest.raises(ValueError, match="input"):
            write(path)
    with pytest.raises(ValueError, match="input"):
        vecinos.save(TableModel(n_neighbors=1).fit("link.csv"), "train.csv")
    assert Path(path).read_bytes() == before


def test_only_our_own_workbook_is_replaced(evaluation):
    for _ in range(2):
        evaluation.write("out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    book.create_sheet("Budget")["A1"] = 7
    book.save("out.xlsx")
    with pytest.raises(ValueError, match="would lose sheets or cells"):
        evaluation.write("out.xlsx")
    assert openpyxl.load_workbook("out.xlsx")["Budget"]["A1"].value == 7


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_permissions(evaluation, mode):
    (path := Path("out.csv")).touch()
    path.chmod(mode)
    for write in evaluation.write, evaluation.to_html, lambda p: vecinos.save(evaluation.model, p):
        write(path)
        assert stat.S_IMODE(path.stat().st_mode) == mode


@pytest.mark.parametrize("text", ["text", False])
def test_a_file_holds_no_ignored_cell_removed_row_title_or_folder(text):
    rows = [f"{at},oak {at},{at * at},{'ash' if at else 'yew'},PIN{at}" for at in range(9)]
    (folder := Path("Project-Nightjar")).mkdir()
    lines = ["Draft for Ms Okafor", "", "id,text,x,wood,pin", *rows]
    (folder / "t.csv").write_text("\n".join(lines))
    index = TableIndex(id="id", text=text, ignore="pin").fit(folder / "t.csv")
    index.upsert(pl.DataFrame({"id": 20, "text": "oak", "x": 5, "wood": "ash", "pin": "PIN20"}))
    vecinos.save(index.remove(0), "index")
    assert "pin" not in vecinos.load("index").like(1).columns
    for content in Path("index").read_bytes(), pickle.dumps(index):
        assert [word for word in (b"Okafor", b"Nightjar", b"PIN", b"yew") if word in content] == []


@pytest.mark.parametrize("metric", ["heom", "euclidean"])
def test_a_removed_rows_category_is_forgotten(metric):
    table = pl.DataFrame(
        {"id": range(9), "x": [1.5, 4, 9] * 3, "illness": ["gout", *["flu", "mumps"] * 4]}
    )
    index = TableIndex(id="id", keep="illness", metric=metric).fit(table).remove(0)
    vecinos.save(index, "index")
    for content in Path("index").read_bytes(), pickle.dumps(index):
        assert b"gout" not in content.replace(b"\0", b"")
    for row in {"x": 4, "illness": "mumps"}, {"x": 9, "illness": "flu"}:
        assert vecinos.load("index").search(row).equals(index.search(row))


def test_a_workbook_with_the_users_cells_is_not_replaced(evaluation):
    evaluation.write("out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    book.active["K1"] = "checked"
    book.save("out.xlsx")
    for write in evaluation.write, evaluation.to_html, lambda p: vecinos.save(evaluation.model, p):
        with pytest.raises(ValueError, match="choose another name"):
            write("out.xlsx")
    assert openpyxl.load_workbook("out.xlsx").active["K1"].value == "checked"


def test_no_column_widens_past_what_a_file_holds():
    table = pl.DataFrame({"id": 1, "text": "oak", "hash": pl.Series([2**63 + 1], dtype=pl.UInt64)})
    with pytest.raises(ValueError, match="'-1' is not of its type"):
        TableIndex(id="id", text="text").fit(table).upsert({"id": 2, "text": "ash", "hash": -1})


def test_a_model_of_prototypes_holds_no_id():
    table = {"who": ["Okafor", "Lindqvist", "Tanaka"], "x": [1.5, 2, 9], "y": [*"aab"]}
    assert b"Okafor" not in pickle.dumps(TableModel(rule="minimum_distance", id="who").fit(table))


def test_a_query_of_numbers_has_the_missing_codes_of_its_column():
    index = TableIndex(metric="euclidean").fit(
        {"x": [1.5, 4, 9, 6, -999, -999], "z": [3, 8, 1, 7, 2, 5]}
    )
    assert index.search([-999, 7]).equals(index.search([np.nan, 7]))
