"""Options that are repeated or have no effect, flags in messages, and bugs."""

import pytest

from vecinos.cli import demo
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import note, warn


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("-k 2 --n-clusters 3", "warning: -k is given 2 times, and only the last is used"),
        ("-k 3 --no-header --header", "warning: --header/--no-header is given 2 times"),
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

    monkeypatch.setattr("vecinos.cli.execute", complain)
    run = shell.run("classify penguins.csv")
    assert run == (2, "", f"note: a {flag}\nwarning: b {flag}\nerror: c {flag}\n")


@pytest.mark.parametrize("kind", [ValueError, KeyError])
def test_a_bug_is_not_blamed_on_the_input(shell, monkeypatch, kind):
    def fail(args):
        raise kind("\x1b[2J")

    monkeypatch.setattr(demo, "run", fail)
    status, _, err = shell.run("demo")
    assert (status, err.startswith("Traceback"), "\x1b" in err) == (1, True, False)
    assert "this is a bug" in err
