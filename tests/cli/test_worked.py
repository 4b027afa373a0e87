"""The commands print and write the worked tables of exercises that were done by hand."""

import zipfile
from pathlib import Path

import polars as pl
import pytest
from python_calamine import CalamineWorkbook

import vecinos

POINTS = [["P1", 1, "a"], ["P2", 2, "=b"], ["P3", 4, "=b"], ["P4", 5, "=b"], ["P5", 9, "a"]]
CLASSIFY = "classify train.csv new.csv --id id -k 3 --weights inverse_square --no-scale"
CLUSTER = "cluster train.csv --features x --centre 1 --centre 2 --no-scale"


@pytest.fixture(autouse=True)
def _exercise(shell):
    shell.write("train.csv", "id,x,class", POINTS)
    shell.write("new.csv", "x", [[0]])


def lines(run):
    return [" ".join(line.split()) for line in run.out.splitlines()]


def sheets(path):
    book = CalamineWorkbook.from_path(path)
    opened = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
    return {sheet.name: sheet.to_python() for sheet in opened}


def test_a_vote_is_printed(shell):
    printed = lines(shell.ok(f"{CLASSIFY} --min-votes 2 --worked"))
    assert printed[printed.index("Query on line 2: rejected by min_votes") + 1 :] == [
        "rank row distance label weight",
        "1 P1 1 a 1",
        "2 P2 2 =b 0.25",
        "3 P3 4 =b 0.0625",
        "",
        "Totals",
        "label votes weight mean_distance score share tied winner",
        "=b 2 0.3125 3 0.3125 0.2381 no no",
        "a 1 1 1 1 0.7619 no yes",
    ]


def test_a_mean_is_in_the_json(shell):
    shell.write("prices.csv", "x,price", [[1, 10.5], [2, 20.5], [4, 40.5]])
    found = shell.json("regress prices.csv new.csv -k 2 --weights distance --no-scale --worked")
    totals = {"query": 2, "votes": 2, "weight": 1.5, "weighted_sum": 20.75}
    assert found["worked"]["totals"] == [pytest.approx(totals | {"prediction": 20.75 / 1.5})]


def test_passes_are_printed_with_the_rows_that_they_judged(shell):
    printed = lines(shell.ok("select train.csv --id id -m hart --no-scale --worked"))
    first = printed.index("Step 1: hart, 3 of 5 rows kept")
    assert printed[first + 1 : first + 4] == [
        "row label neighbors distances neighbor_labels predicted action kept",
        "P1 a added yes",
        "P2 =b P1 1 a a added yes",
    ]
    assert printed[-2:] == ["P3 =b P2 2 =b =b no", "P4 =b P2 3 =b =b no"]


def test_steps_of_k_means_are_printed(shell):
    printed = lines(shell.ok(f"{CLUSTER} --worked"))
    second = printed.index("Step 2: lloyd")
    assert printed[second + 1 : second + 4] == [
        "row cluster distance_0 distance_1 center_x",
        "2 0 0 4 1",
        "3 0 1 3 1",
    ]


def test_a_workbook_has_a_sheet_for_each_table_and_keeps_text(shell):
    command = "classify train.csv new.csv --id id --select reduced --no-scale --workbook w.xlsx"
    assert "Step 1" not in shell.ok(command).out
    book = sheets("w.xlsx")
    assert [*book] == ["steps", "neighbors", "totals"]
    assert book["neighbors"][1:] == [[2, 1, "P1", 1, "a", 1]]
    assert book["steps"][2][:6] == [1, "P2", "hart", "=b", 2, "P1"]
    with zipfile.ZipFile("w.xlsx") as archive:
        assert not any(b"<f>" in archive.read(name) for name in archive.namelist())


def test_only_our_own_workbook_is_replaced(shell):
    shell.ok(f"{CLASSIFY} --workbook w.xlsx")
    shell.ok(f"{CLUSTER} --workbook w.xlsx")
    assert [*sheets("w.xlsx")] == ["steps"]
    shell.ok(f"{CLASSIFY} --workbook w.xlsx")
    with zipfile.ZipFile("w.xlsx", "a") as archive:
        archive.writestr("xl/worksheets/sheet3.xml", "")
    assert "would lose sheets" in shell.refusal(f"{CLASSIFY} --workbook w.xlsx")


@pytest.mark.parametrize(
    "command",
    [
        "cluster penguins.csv -t class -k 2-4",
        "select penguins.csv -t class -m wilson,drop3",
        "select penguins.csv -t class -m hart --metric heom",
    ],
)
def test_the_last_step_is_the_commands_result(shell, command):
    found = shell.json(f"{command} --worked")
    steps = pl.DataFrame(found.pop("worked")["steps"], infer_schema_length=None)
    last = steps.filter(step=pl.col("step").max())
    assert found == shell.json(command)
    if "kept" in last:
        assert last.filter("kept")["row"].to_list() == found["kept_lines"]
    else:
        assert last["cluster"].value_counts().sort("cluster")["count"].to_list() == found["sizes"]


def test_it_is_one_call_in_python(shell):
    model = vecinos.TableModel(id="id", n_neighbors=3, weights="inverse_square", scale=False)
    evaluation = vecinos.evaluate(model, "train.csv", test="new.csv", worked=True)
    assert evaluation.worked["neighbors"]["weight"].to_list() == [1, 1 / 4, 1 / 16]
    assert str(evaluation.worked_summary()) in shell.ok(f"{CLASSIFY} --worked").out
    evaluation.write_worked("ours.xlsx")
    shell.ok(f"{CLASSIFY} --workbook theirs.xlsx")
    assert sheets("ours.xlsx") == sheets("theirs.xlsx")


def test_scaling_is_pointed_out(shell):
    assert "--no-scale" in shell.ok("cluster train.csv --features x -k 2 --worked").err
    assert "standardised" not in shell.ok(f"{CLUSTER} --worked").err


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("classify train.csv new.csv --id id --worked", "needs a classical rule: give -k"),
        ("classify train.csv --id id -k 1 --worked", "--worked needs NEW"),
        (f"{CLASSIFY} --workbook w.csv", "a workbook ends in .xlsx"),
        (f"{CLASSIFY} --workbook w.xlsx -o w.xlsx", "cannot both write"),
        ("select large.csv --workbook w.xlsx", "limit of 2,000 rows"),
        ("cluster large.csv --workbook w.xlsx", "limit of 10,000 rows"),
    ],
)
def test_refusals_name_their_cause(shell, command, cause):
    if "large.csv" in command:
        shell.write("large.csv", "x,kind", [[at % 97 / 7, "ab"[at % 2]] for at in range(10_001)])
    assert cause in shell.refusal(command)
    assert not Path("w.xlsx").exists()
