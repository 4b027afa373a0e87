from pathlib import Path

import vecinos


def test_audit_gives_json_a_table_and_a_report(shell):
    header, *lines = Path("penguins.csv").read_text().splitlines()
    lines[5] = lines[5].replace("3650", "365000")
    Path("train.csv").write_text("\n".join([header, *lines, lines[0]]))
    Path("test.csv").write_text("\n".join([header, lines[20]]))
    facts = shell.json("audit train.csv -t class --against test.csv -o out.csv --report page.html")
    assert facts == vecinos.audit("train.csv", target="class", against="test.csv").to_dict()
    assert (facts["duplicates"], facts["outliers"], facts["overlap"]) == ([[0, 344]], [5], [20])
    outlier = next(row for row in shell.read("out.csv") if row["finding"] == "outlier")
    assert (outlier["line"], outlier[outlier["column"]]) == ("7", "365000")
    assert "365000" in Path("page.html").read_text()


def test_audit_says_what_it_does_not_check(shell):
    assert "checked only with --target" in shell.ok("audit penguins.csv").err


def test_fill_writes_a_table_with_no_missing_cell(shell):
    facts = shell.json("fill penguins.csv -o out.csv")
    assert facts == vecinos.fill("penguins.csv").to_dict()
    assert vecinos.read_table("out.csv").frame.drop("filled").null_count().sum_horizontal()[0] == 0
    assert sum(bool(row["filled"]) for row in shell.read("out.csv")) == 11


def test_neither_writes_over_its_input(shell):
    for command in "audit", "fill":
        assert "penguins.csv" in shell.refusal(f"{command} penguins.csv -o penguins.csv")
