"""From a workbook as people keep it, back to a workbook."""

from datetime import timedelta
from pathlib import Path

import openpyxl
import polars as pl
import pytest

from tests.tables.workbooks import workbook
from vecinos import KMeans, KNeighborsRegressor, TableModel, evaluate, read_table
from vecinos.tables import limits


def labelled(labels):
    return pl.DataFrame({"x": [7.5 * at for at in range(len(labels))], "y": labels})


@pytest.fixture
def book(shell):
    past = [[f"C{x}", x, "X" if x > 25 else None] for x in (10, 12, 15, 40, 42, 47)]
    new = [["client", "Antiguedad"], ["N1", 11], ["N2", 46]]
    content = workbook(past=[["client", "Antigüedad", "left"], *past], new=new)
    Path("book.xlsx").write_bytes(content)


def test_from_two_sheets_to_a_workbook(shell, book):
    learn = "classify book.xlsx --new-sheet new -k 1 --id client --blank-label no --save model"
    shell.ok(f"{learn} --explain -o out.xlsx")
    shell.ok("predict model book.xlsx --sheet new --explain -o again.xlsx")
    for name in "out.xlsx", "again.xlsx":
        header, _, last = openpyxl.load_workbook(name).active.values
        assert header == ("client", "Antiguedad", "prediction", "support", "neighbours")
        assert last[:4] == ("N2", 46, "X", 1)
        assert last[4].startswith("C47: X at ")
    assert shell.json("predict model book.xlsx --sheet past")["scored"] == 6


def test_the_same_from_python(book):
    model = TableModel(id="client", blank_label="no", n_neighbors=1)
    evaluate(model, "book.xlsx", test=read_table("book.xlsx", sheet="new")).write("out.xlsx")
    assert read_table("out.xlsx").frame["prediction"].to_list() == ["no", "X"]


def test_a_target_of_x_or_blank_names_its_option(shell, book):
    assert "--blank-label" in shell.refusal("classify book.xlsx")


def test_too_many_rows_are_refused_before_the_work(shell, book, monkeypatch):
    monkeypatch.setattr(limits, "SHEET_ROWS", 6)
    monkeypatch.setattr("vecinos.workflow.tasks.base.Task.fit", None)
    assert "holds 6 rows" in shell.refusal("classify book.xlsx -o out.xlsx")


def test_rows_found_too_many_only_after_the_work_are_not_lost(shell, monkeypatch):
    labels = ["b" if at % 5 == 2 or at >= 20 else "a" for at in range(25)]
    shell.write("t.csv", "x,y", [[1.5 * at + 50 * (at >= 20), y] for at, y in enumerate(labels)])
    monkeypatch.setattr(limits, "SHEET_ROWS", 6)
    assert "'kept_1.csv'" in shell.refusal("select t.csv -m wilson -o kept.xlsx --dropped out.xlsx")
    assert read_table("kept_1.csv").frame["y"].to_list() == ["a"] * 16 + ["b"] * 5
    assert read_table("out.xlsx").frame["y"].to_list() == ["b"] * 4


def test_stray_labels_are_one_class():
    table = labelled(["Sí", "Sí", "SI", "si", "No", "NO"])
    evaluation = evaluate(
        TableModel(n_neighbors=1), table, test=labelled(["Sí."] * 4 + ["No."] * 2)
    )
    assert evaluation.to_dict()["classes"] == ["No", "Sí"]
    assert evaluation.to_dict()["accuracy"] == 1
    assert any("variant spellings 'SI', 'si', 'NO'" in note for note in evaluation.notes)
    assert len(TableModel().fit(read_table(table, merge_spellings=False)).classes_) == 5


def test_stray_categories_are_one_value():
    plans = ["Mensual"] * 4 + ["Anual"] * 5 + ["ANUAL"]
    table = pl.DataFrame({"plan": plans, "y": [plan[0] for plan in plans]})
    new = pl.DataFrame({"plan": ["mensual", "Mensual", "ANUAL", "\uff21nual"]})
    evaluation = evaluate(TableModel(n_neighbors=1), table, test=new)
    assert evaluation.predictions.tolist() == [*"MMAA"]
    assert not any("not seen" in note for note in evaluation.notes)


@pytest.mark.parametrize("labels", [["hid", "hId"] * 3, ["AA"] * 8 + ["Aa"] * 3 + ["aa"]])
def test_spellings_that_may_be_meant_stay_apart(labels):
    table = labelled([*labels, "other"])
    with pytest.warns(UserWarning, match="kept apart.*merge_spellings=True"):
        assert {*TableModel().fit(table).classes_} == {*labels, "other"}
    merged = TableModel().fit(read_table(table, merge_spellings=True))
    assert {*merged.classes_} == {labels[0], "other"}


def test_a_table_of_numbers_with_some_notes_is_compared_by_its_numbers(shell):
    notes = ["", "rang about the bill", "wants a better offer", "says the line is slow"]
    rows = zip("ABCD", [30, 31, 70, 68], [100, 102, 900, 880], notes, strict=True)
    shell.write("t.csv", "client,age,spend,note", rows)
    shell.ok("search t.csv --like A -k 1 -o out.xlsx")
    assert read_table("out.xlsx").frame["client"].to_list() == ["B"]


@pytest.mark.parametrize("form", ["{}:15:00", "{:02}:30", timedelta])
def test_a_target_of_durations_is_refused_with_its_cause(form):
    cells = [timedelta(hours=at) if form is timedelta else form.format(at) for at in range(30)]
    with pytest.raises(ValueError, match=r"'took' holds .*durations; .* write them as numbers"):
        TableModel(KNeighborsRegressor(1)).fit(pl.DataFrame({"x": [1, 5] * 15, "took": cells}))


def test_clusters_are_described_in_merged_spellings():
    plans = ["Mensual"] * 5 + ["MENSUAL"] + ["Anual"] * 5 + ["anual."]
    table = pl.DataFrame({"plan": plans})
    said = evaluate(TableModel(KMeans(), n_clusters=2), table).to_dict()["descriptions"]
    assert sorted(said) == [
        f"plan is more often {plan} (100% against 50%)." for plan in ("Anual", "Mensual")
    ]


def test_a_target_is_read_in_the_unit_that_was_learnt(shell):
    shell.write("bare.csv", "x,y", [[5, 0.2], [9, 0.5]])
    shell.write("signed.csv", "x,y", [[5, "20%"], [9, "50%"]])
    shell.write("priced.csv", "x,y", [[5, "$0.2"], [9, "$0.5"]])
    book = openpyxl.Workbook()
    for row in ["x", "y"], [5, 0.2], [9, 0.5]:
        book.active.append(row)
    book.active["B2"].number_format = book.active["B3"].number_format = "0%"
    book.save("signed.xlsx")
    shell.ok("regress bare.csv signed.xlsx -k 1 --save model")
    assert shell.json("predict model signed.xlsx")["mae"] == 0
    assert "0%" not in shell.ok("predict model signed.xlsx").out
    assert shell.json("predict model priced.csv")["mae"] == 0
    assert shell.json("predict model signed.csv")["mae"] == 0
    assert "a percentage or a fraction" in shell.refusal("regress signed.csv bare.csv -k 1")


def test_too_many_matches_or_filled_rows_are_refused_before_the_work(shell, monkeypatch):
    shell.write("t.csv", "x,y", [[10 * at, at * at] for at in range(7)])
    monkeypatch.setattr(limits, "SHEET_ROWS", 7)
    shell.ok("search t.csv --like 1 -k 50 -o out.xlsx")
    monkeypatch.setattr(limits, "SHEET_ROWS", 8)
    search = "search t.csv --queries t.csv -k 2 -o out.xlsx"
    shell.ok(f"{search} --max-distance 0.001")
    monkeypatch.setattr(limits, "SHEET_ROWS", 7)
    monkeypatch.setattr("vecinos.workflow.index.collection.Collection.nearest", None)
    monkeypatch.setattr("vecinos.workflow.fill.KNNImputer", None)
    assert "needs 15" in shell.refusal(search)
    assert "needs 8" in shell.refusal("fill t.csv -o out.xlsx")
    monkeypatch.setattr("vecinos.TableRecommender.recommend_all", None)
    shell.write(
        "likes.csv", "user,item", [[user, user + item] for user in range(4) for item in (0, 1)]
    )
    assert "needs 9" in shell.refusal("recommend likes.csv --all -k 2 -o out.xlsx")
