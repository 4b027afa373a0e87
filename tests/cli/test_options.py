"""Options that are repeated or have no effect, flags in messages, and bugs."""

import pytest

from vecinos.cli import demo
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import note, warn


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("-k 2 --n-clusters 3", "note: -k is given 2 times, so the last overrides the rest"),
        ("-k 3 --no-header --header", "note: --header/--no-header is given 2 times"),
        ("-k 3 --sheet 2", "note: --sheet does not apply to 'penguins.csv'"),
    ],
)
def test_no_option_is_dropped_silently(shell, options, said):
    run = shell.ok(f"cluster penguins.csv --ignore year --ignore sex {options}")
    assert said in run.err
    assert "--ignore is given" not in run.err


@pytest.mark.parametrize(
    ("argument", "flag"),
    [
        (Argument("header", False), "--no-header"),
        (Argument("header", True), "--header"),
        (Argument("skip_rows", ...), "--skip-rows"),
        (Argument("delimiter", ";"), "--delimiter ';'"),
        (Argument("missing", -200), "--missing=-200"),
        (Argument("n_neighbors", [1, 5]), "-k 1,5"),
        (Argument("random_state", 0), "--seed 0"),
        (Argument("scale", False), "--no-scale"),
        (Argument("test"), "NEW"),
        (Argument("leaf_size", 9), "leaf_size=9"),
    ],
)
def test_notes_warnings_and_errors_name_the_commands_own_flags(shell, monkeypatch, argument, flag):
    def complain(args):
        note("a ", argument)
        warn("b ", argument)
        raise InputError("c ", argument)

    monkeypatch.setattr("vecinos.cli.app.execute", complain)
    run = shell.run("classify penguins.csv")
    assert run == (2, "", f"note: a {flag}\nwarning: b {flag}\nerror: c {flag}\n")


@pytest.mark.parametrize("kind", [ValueError, KeyError])
def test_a_bug_is_not_blamed_on_the_input(shell, monkeypatch, kind):
    def fail(args):
        raise kind("\x1b[2J")

    monkeypatch.setattr(demo, "demo", fail)
    status, _, err = shell.run("demo")
    assert (status, err.startswith("Traceback"), "\x1b" in err) == (1, True, False)
    assert "this is a bug" in err


@pytest.mark.parametrize(
    "command",
    [
        "classify t.csv t.csv -t 3 -k 1 --folds 0 --explain",
        "classify t.csv t.csv -t 3 -k 1 --folds 0 --metric euclidean",
        "cluster t.csv -k 2",
        "select t.csv -t 3 -m hart",
        "regress t.csv -t 4 -k 1 --folds 2",
        "search t.csv --like 1 --keep 1,3 --id 4",
        "search t.csv -q red --text 1",
        "recommend t.csv --columns 1,2,4 --user red",
    ],
)
def test_a_name_like_a_pattern_is_a_name_like_any_other(shell, command):
    rows = [["red" if at % 3 else "blue", at % 7, "ab"[at % 2], at / 2 + 1] for at in range(20)]
    shell.write("t.csv", "p,q,r,s", rows)
    expected = [[*row.values()] for row in shell.table(command)]
    patterns = ["^p$", "^q$", "^r$", "^s$"]
    for pattern in patterns:
        shell.write("t.csv", ",".join(patterns).replace(pattern, "*"), rows)
        assert [[*row.values()] for row in shell.table(command)] == expected
