"""What every command owes a shell: statuses, streams, files and text that stays text."""

import base64
import errno
import io
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import vecinos
from tests.storage.damage import overwrite_fields
from vecinos.cli.commands import COMMANDS, name_of
from vecinos.workflow.tasks.base import Task
from vecinos.workflow.warmup_jobs import JOBS

DOCS = Path(__file__).parents[2] / "docs"


def python(*words, **arguments):
    source = str(Path(vecinos.__file__).parents[1])
    environment = os.environ | {"PYTHONPATH": source}
    return subprocess.run([sys.executable, *words], env=environment, text=True, **arguments)


def test_help_imports_nothing_heavy():
    run = python("-X", "importtime", "-m", "vecinos", "classify", "--help", capture_output=True)
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert (run.returncode, "--target" in run.stdout, "typer" in imported) == (0, True, True)
    assert not imported & {"numba", "numpy", "sklearn", "polars", "matplotlib", "rich"}


def test_a_closed_pipe_is_quiet(shell):
    reader, writer = os.pipe()
    os.close(reader)
    run = python("-m", "vecinos", "demo", "-o", "-", stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (run.returncode, re.sub("note: .*\n", "", run.stderr)) == (141, "")


def test_ctrl_c_is_quiet_and_leaves_no_file(shell, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr(Task, "fit", interrupt)
    run = shell.run("classify penguins.csv -o out.csv --save m")
    assert (run.status, run.out) == (130, "")
    assert all(line.startswith("note: ") for line in run.err.splitlines())
    assert [path.name for path in Path().iterdir()] == ["penguins.csv"]


def test_ctrl_c_in_a_finaliser_is_not_lost(shell, monkeypatch):
    class Interrupted:
        def __del__(self):
            raise KeyboardInterrupt

    def fit(*args, **kwargs):
        Interrupted()
        for _ in range(3000):
            time.sleep(0.01)
        pytest.fail("the command went on")

    monkeypatch.setattr(Task, "fit", fit)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        assert shell.run("classify penguins.csv").status == 130
    finally:
        signal.signal(signal.SIGINT, usual)


@pytest.mark.parametrize("option", ["--save", "-o", "--report"])
@pytest.mark.parametrize(
    ("mishap", "status"),
    [(OSError(errno.ENOSPC, "No space left on device"), 2), (KeyboardInterrupt(), 130)],
)
def test_a_full_disk_or_ctrl_c_while_writing_loses_nothing(
    shell, blobs, monkeypatch, option, mishap, status
):
    def fail(descriptor):
        raise mishap

    Path("old").write_text("precious")
    before = sorted(Path().iterdir())
    monkeypatch.setattr(os, "fsync", fail)
    run = shell.run(f"regress train.csv -t x -k 1 --folds 0 {option} old")
    assert (run.status, run.err.endswith("'old': No space left on device\n")) == (
        status,
        status == 2,
    )
    assert (sorted(Path().iterdir()), Path("old").read_text()) == (before, "precious")


def test_warmup_runs_each_job_in_a_process_and_names_the_cache(shell, monkeypatch, tmp_path):
    started = []
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(
        "subprocess.run",
        lambda command, **_: started.append(command[-1]) or subprocess.CompletedProcess(command, 0),
    )
    assert str(tmp_path / "vecinos") in shell.ok("warmup").out
    assert sorted(map(int, started)) == list(range(len(JOBS)))
    monkeypatch.setattr("subprocess.run", lambda command, **_: subprocess.CompletedProcess([], 1))
    assert shell.run("warmup").status == 1  # a bug, and no bad input
    (tmp_path / "file").touch()
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "file"))
    assert "NUMBA_CACHE_DIR" in shell.refusal("warmup")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("frobnicate", "No such command"),
        ("classify", "TRAIN"),
        ("classify absent.csv", "absent.csv"),
        ("classify penguins.csv --targit sex", "--target"),
        ("classify penguins.csv --target clas", "did you mean 'class'"),
        ("classify penguins.csv --ignore class", "is the target"),
        ("classify penguins.csv --target bill_length_mm", "vecinos regress"),
        ("regress penguins.csv", "vecinos classify"),
        ("classify penguins.csv -k 0", "whole number from 1"),
        ("classify penguins.csv -k 1-999999999", "short range"),
        ("classify penguins.csv -k 345", "only 344 rows"),
        ("classify penguins.csv -k 340", "in a fold"),
        ("classify penguins.csv --folds 1", "from 2 folds"),
        ("classify penguins.csv --metric taxicab", "manhattan"),
        ("classify penguins.csv --metric cosine -p 3", "minkowski"),
        ("classify penguins.csv --class-weight Emperor=2", "'Adelie'"),
        ("classify penguins.csv --class-weight Adelie=-1", "0 or more"),
        ("classify penguins.csv --feature-weights 1,2", "2 numbers for 7 features"),
        ("classify penguins.csv --rule minimum_distance -k 3", "takes no -k"),
        ("classify penguins.csv --min-share 0.6 --reject-label Gentoo", "is a class"),
        ("classify penguins.csv --explain", "needs NEW"),
        ("classify penguins.csv --report r.html --plot sex,year", "two of the numeric"),
        ("classify - -", "only one table"),
        ("classify one.csv", "only one class"),
        ("classify two.csv", "its own value"),
        ("classify penguins.csv two.csv", "lacks 7 columns"),
        ("regress penguins.csv -t year --metric hvdm", "needs classes"),
        ("select penguins.csv --method wilsn", "'wilson'"),
        ("select penguins.csv --method hart:k=3", "'shuffle'"),
        ("select penguins.csv --method wilson:k=many", "n_neighbors"),
        ("cluster two.csv -k 3", "only 2 rows"),
        ("cluster two.csv", "give one with -k"),
        ("predict penguins.csv penguins.csv", "penguins.csv"),
    ],
)
def test_bad_input_gets_one_message_with_its_cause(shell, command, cause):
    shell.write("one.csv", "x,class", [[1, "a"], [2, "a"]])
    shell.write("two.csv", "x,class", [[1, "a"], [2, "b"]])
    assert cause in shell.refusal(command)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-o penguins.csv", "overwrite the input"),
        ("--save ./penguins.csv", "overwrite the input"),
        ("--report link.csv", "overwrite the input"),
        ("--dropped penguins.csv", "overwrite the input"),
        ("-o out.csv --dropped ./out.csv", "cannot both write"),
        ("-o - --json", "cannot both write"),
        ("--save -", "needs a file"),
        ("--report absent/r.html", "folder does not exist"),
        ("--save .", "is a folder"),
        ("-o out.xls", ".csv"),
    ],
)
def test_outputs_are_checked_before_the_table_is_read(shell, options, cause):
    Path("link.csv").symlink_to("penguins.csv")
    before = Path("penguins.csv").read_bytes()
    run = shell.run(f"select penguins.csv {options}")
    assert (run.status, len(run.err.splitlines())) == (2, 1)
    assert cause in run.err
    assert Path("penguins.csv").read_bytes() == before


def test_a_table_on_standard_output_is_alone_there(shell, blobs, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("new.csv").read_bytes())))
    run = shell.ok("classify train.csv - -o -")
    written = [line.rsplit(",", 1)[0] for line in run.out.splitlines()]
    assert written == Path("new.csv").read_text().splitlines()
    assert "Accuracy" in run.err


def test_users_text_stays_text(shell):
    labels = ["[bold]a[/red]", "\x1b[2Jb", "<script>c</script>", "=1+1", r"$\frac$"]
    rows = [[at % 5 + at / 99, at % 5, labels[at % 5]] for at in range(20)]
    shell.write("odd.csv", "[/x],\x1b]0;y\x07,class", rows)
    run = shell.ok("classify odd.csv -k 1 --folds 2 -o out.csv --report r.html")
    assert not re.search("[\x00-\x09\x0b-\x1f]", run.out + run.err)
    assert "[bold]a[/red]" in run.out
    assert r"\x1b[2Jb" in run.out
    assert "<script>c" not in Path("r.html").read_text()
    assert shell.read("out.csv")[3]["prediction"] == "'=1+1"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (
            "classify train.csv -k 1,15,51 --plot x,z --folds 2",
            ["k = 1<", "k = 51", "training", "Confusion"],
        ),
        (
            "regress train.csv -t x -k 3 --folds 2",
            ["mean squared error", "Predicted against actual"],
        ),
        ("compare train.csv --method hart --folds 2", ["Accuracy against storage"]),
        ("cluster train.csv -k 2-4", ["Error against K", "mean silhouette"]),
    ],
)
def test_a_report_has_its_pictures(shell, blobs, command, words):
    shell.ok(f"{command} --report r.html")
    page = Path("r.html").read_text()
    text = page + "".join(
        base64.b64decode(svg).decode() for svg in re.findall(r'base64,([^"]+)', page)
    )
    assert [word for word in words if word not in text] == []


@pytest.mark.parametrize(
    "command",
    [
        "classify old.csv new.csv --min-share 0.9 --class-weight balanced",
        "classify old.csv new.csv -k loo --min-share 0.9 --class-weight balanced",
        "classify old.csv new.csv --metric manhattan --select wilson",
        "classify old.csv new.csv --rule minimum_distance",
        "regress old.csv new.csv --target body_mass_g",
        "regress old.csv new.csv --target body_mass_g -k loo",
    ],
)
def test_a_saved_model_answers_as_it_did(shell, command):
    header, *lines = Path("penguins.csv").read_text().splitlines()
    Path("old.csv").write_text("\n".join([header, *lines[::2]]))
    Path("new.csv").write_text("\n".join([header, *lines[1::2]]))
    fitted = shell.json(f"{command} --save m")
    applied = shell.json("predict m new.csv")
    del applied["rows"]
    assert len(applied["predictions"]) == 172
    assert applied.items() <= fitted.items()


@pytest.mark.parametrize(
    "damage",
    [{"schema": 3}, {"columns": ["w"]}, {"lines": [2]}, {"class_sizes": []}, {"vectorizer": {}}],
)
def test_a_damaged_description_is_refused(shell, blobs, damage):
    shell.ok("classify train.csv -k 1 --folds 0 --save m")
    overwrite_fields("m", damage)
    assert "damaged" in shell.refusal("predict m new.csv --explain")


def test_a_model_saved_from_python_is_refused_with_the_way_out(shell):
    vecinos.save(vecinos.KNeighborsClassifier(1).fit([[0], [1]], ["a", "b"]), "m")
    assert "vecinos.load" in shell.refusal("predict m penguins.csv")


def test_the_demo(shell):
    facts = shell.json("demo")
    assert (facts["rows"], facts["n_clusters"]) == (344, 3)
    assert facts["accuracy"] > 0.97
    assert facts["kept"] < 35


@pytest.mark.parametrize("command", [*map(name_of, COMMANDS)])
def test_every_option_is_in_the_manual(shell, command):
    pages = "command-line.md", "table-index.md", "folders.md", "text-search.md", "recommendation.md"
    manual = "".join((DOCS / page).read_text(encoding="utf-8") for page in pages)
    flags = re.findall(r"^  (?:-\w, )?(--[\w-]+)", shell.ok(f"{command} --help").out, re.MULTILINE)
    assert "--json" in flags
    assert [flag for flag in flags if flag not in manual] == []


def test_the_tutorial_runs_and_prints_what_it_shows(shell):
    Path("penguins.csv").unlink()
    blocks = re.findall(r"```console\n(.*?)```", (DOCS / "tutorial.md").read_text(), re.DOTALL)
    steps = [step.splitlines() for block in blocks for step in re.split(r"(?m)^\$ ", block)[1:]]
    assert len(steps) > 5
    for command, *shown in steps:
        program, *words = shlex.split(command)
        if program == "cat":
            Path(words[0]).write_text("\n".join(shown))
            continue
        run = shell.ok(shlex.join(words))
        printed = (run.err + run.out).splitlines()
        assert [line for line in shown if line not in [*printed, "..."]] == [], command
