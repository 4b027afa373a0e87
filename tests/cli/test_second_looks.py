"""Tables that can be read, but would mislead without a word or a respelling."""

import json
from pathlib import Path

import pytest


def coded(shell, name, codes, labels):
    rows = [[codes[at % len(codes)], labels[at % len(labels)]] for at in range(12)]
    shell.write(name, "zone,class", rows)


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        (["08001", "01005"], ["8001", "1005"]),
        (["1", "2"], ["01", "02"]),
        (["sí", "no"], ["SÍ", " No "]),
        (["TRUE", "FALSE"], ["VERDADERO", "FALSO"]),
    ],
)
def test_new_data_spelt_by_another_program_is_matched(shell, trained, new):
    coded(shell, "train.csv", trained, trained)
    coded(shell, "new.csv", new, new)
    shell.ok("classify train.csv --categorical zone -k 1 --folds 0 --save model")
    run = shell.ok("predict model new.csv --json")
    facts = json.loads(run.out)
    assert (facts["predictions"], facts["accuracy"]) == (trained * 6, 1)
    assert "taken for training's" in run.err


@pytest.mark.parametrize(
    ("trained", "new"), [(["hid", "had"], ["hid", "hId"]), (["hid", "hId", "had"], ["hid", "hAd"])]
)
def test_case_that_either_table_uses_is_kept_apart(shell, trained, new):
    coded(shell, "train.csv", trained, trained)
    coded(shell, "new.csv", new, new)
    assert shell.json("classify train.csv new.csv -k 1")["accuracy"] == 0.5


def test_a_query_is_read_as_the_table_was(shell):
    shell.write("t.csv", "x,y,kind", [[1, 1, "a"], [9, 5, "b"], [2, 9, "a"], [-200, 2, "a"]])
    command = "search t.csv --keep kind --missing=-200 --query="
    found, clean = (shell.json(command + q)["results"][0] for q in ("-200,5,B", "?,5,b"))
    assert found["matches"] == clean["matches"]


@pytest.mark.parametrize("cell", ["1.2{0:02},50 €", "{0}.5%", "$1,2{0:02}.25", "{0}.5"])
def test_measurements_are_not_classes_however_written(shell, cell):
    rows = [[at % 7, cell.format(at)] for at in range(30)]
    shell.write("t.csv", "x,price", [*rows, [1, "NA"]])
    assert "use vecinos regress" in shell.refusal("classify t.csv")


def test_bare_numbers_among_percentages_are_refused_if_they_may_be_fractions(shell):
    coded(shell, "train.csv", ["1%", "25%"], "ab")
    coded(shell, "plain.csv", ["0.5", "25"], "ab")
    coded(shell, "fractions.csv", ["0.01", "0.25"], "ab")
    assert shell.json("classify train.csv plain.csv -k 1")["accuracy"] == 1
    assert "a percentage or a fraction" in shell.refusal("classify train.csv fractions.csv -k 1")


@pytest.mark.parametrize(("cell", "label"), [("2.877", "b"), ("2877", "b"), ("2.87", "a")])
def test_the_training_range_tells_thousands_from_decimals(shell, cell, label):
    Path("train.csv").write_text("x;y;class\n1.5;1900;a\n2.5;2900;b\n")
    Path("new.csv").write_text(f"x;y\n2;{cell}\n")
    assert shell.json("classify train.csv new.csv -k 1")["predictions"] == [label]


@pytest.mark.parametrize(("codes", "are"), [(["08001", "28004"], True), (["08", "12"], False)])
def test_padded_codes_are_categories(shell, codes, are):
    coded(shell, "t.csv", codes, "ab")
    assert ("hvdm distance" in shell.ok("classify t.csv -k 1 --folds 0").out) == are


def test_copied_rows_are_pointed_out_unless_chance_explains_them(shell, blobs):
    header, *lines = Path("train.csv").read_text().splitlines()
    Path("twice.csv").write_text("\n".join([header, *lines, *lines[:20]]))
    coded(shell, "few.csv", "pq", "ab")
    assert "in 20 rows of 110; copies stay" in shell.ok("classify twice.csv -k 1 --folds 2").err
    for arguments in "train.csv", "few.csv":
        assert "copies" not in shell.ok(f"classify {arguments} -k 1 --folds 2").err


def test_an_earlier_outputs_answers_are_not_learnt_from(shell, blobs):
    clean = shell.json("classify train.csv -k 3 --folds 2 -o out.csv")
    assert shell.json("classify out.csv -k 3 --folds 2") == clean
    assert shell.json("classify out.csv -t class -k 3 --folds 2") == clean
    assert "not the truth" in shell.ok("classify out.csv -t prediction -k 3 --folds 0").err


def test_identical_rows_have_no_number_of_clusters(shell):
    shell.write("t.csv", "x,y", [[1, 2]] * 5)
    assert "all alike" in shell.refusal("cluster t.csv")


def test_recommend_is_not_stopped_by_a_column_that_it_does_not_use(shell):
    rows = [[user, item, "01/02/2024"] for user, item in ["ax", "ay", "bx"]]
    shell.write("likes.csv", "user,item,day", rows)
    assert shell.json("recommend likes.csv --user b")["results"][0]["item"] == "y"


def test_a_header_above_numbers_split_by_decimal_commas_is_not_a_title(shell):
    Path("t.csv").write_text("x,y\n3,1,2900,5\n4,7,1800,2\n9,4,1750,8\n")
    assert "line 1 has 2 fields where other lines have 4" in shell.refusal("cluster t.csv -k 2")
    assert len(shell.json("cluster t.csv -k 2 --skip-rows 1")["features"]) == 4


def test_a_repeated_column_name_is_pointed_out(shell, blobs):
    shell.write("new.csv", "x,x,y,z", [[1, 2, 3, 4]])
    said = shell.ok("classify train.csv new.csv -k 1 --folds 0").err
    assert "repeat a name are called 'x_2'" in said


def test_a_class_that_lies_in_one_group_is_pointed_out(shell):
    rows = [[at * at, "pqqr"[at % 4], "aabc"[at % 4]] for at in range(12)]
    shell.write("t.csv", "x,site,class", rows)
    said = shell.ok("classify t.csv --group site -k 1").err
    assert "single group is always missed when tested: 'b', 'c'\n" in said


def test_a_score_on_the_training_rows_is_pointed_out(shell, blobs):
    assert "has learnt from" in shell.ok("classify train.csv train.csv -k 1 --folds 0").err
    assert "has learnt from" not in shell.ok("classify train.csv new.csv -k 1").err


def test_refusals_name_the_real_cause(shell):
    shell.write("t.csv", "x,day", [[1, "2024-01-31"], [5, "2024-02-01"]])
    assert "holds dates" in shell.refusal("regress t.csv")
    assert "euclidean" not in shell.refusal("regress t.csv -t x -p 0")
