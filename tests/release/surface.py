"""What a program can lean on: command options and the keys of `--json`."""

import io
import json
import shlex
from contextlib import chdir, redirect_stdout
from tempfile import TemporaryDirectory
from unittest import mock

import polars as pl
import typer

from tests.storage.examples import numbers
from tests.storage.fixtures import write_tables
from vecinos.cli import main

# In order, on the tables of `tests.storage.fixtures.write_tables`.
COMMAND_LINES = [
    "demo",
    "demo -o penguins.csv",
    "classify train.csv --folds 3",
    "classify train.csv --folds 0 --save classes.vecinos",
    "classify train.csv new.csv --explain --probabilities --min-share 0.6",
    "classify train.csv --folds 3 --select wilson --feature-weights mutual_info --report r.html",
    "classify train.csv new.csv -k 3 -o out.csv",
    "classify texts.csv texts.csv --text text -k 1 --explain",
    "classify rows.parquet rows.parquet -k 3 --scheduler local",
    "regress train.csv -t length --folds 3 --save lengths.vecinos",
    "regress train.csv new.csv -t length --explain",
    "select train.csv --dropped dropped.csv --save kept.vecinos",
    "compare train.csv -m hart,wilson+hart --folds 3",
    "cluster train.csv -k 2-4 -t kind --save clusters.vecinos",
    "cluster train.csv -k 3",
    "cluster rows.parquet -k 3 -t kind --scheduler local",
    "predict classes.vecinos new.csv --explain --probabilities",
    "predict lengths.vecinos new.csv",
    "predict kept.vecinos new.csv",
    "predict clusters.vecinos new.csv",
    "search train.csv --like 2 -k 2",
    "search train.csv --queries new.csv -k 2",
    "search train.csv --save rows.vecinos",
    "search texts.csv --text text -q penguin -k 2",
    "recommend likes.csv --titles titles.csv --user u3",
    "recommend likes.csv --item 3",
    "recommend likes.csv --save likes.vecinos",
    "recommend likes.csv --likes 3 --likes 4",
    "recommend likes.csv --evaluate",
    "classify train.csv -k 1-5 --folds 3 --importance",
    "regress train.csv new.csv -t length --ranges",
    "audit train.csv -t kind --against new.csv",
    "fill train.csv -o filled.csv",
]


def command_options():
    """For each command its arguments in order, and whether each flag takes a value."""
    with (
        mock.patch.object(typer.main, "get_command", wraps=typer.main.get_command) as build,
        redirect_stdout(io.StringIO()),
    ):
        main(["--help"])
    commands = typer.main.get_command(*build.call_args.args).commands
    return {
        name: {
            "arguments": [p.required for p in command.params if p.param_type_name == "argument"],
            "flags": {
                flag: not p.is_flag
                for p in command.params
                if p.param_type_name == "option"
                for flag in (*p.opts, *p.secondary_opts)
            },
        }
        for name, command in commands.items()
    }


def json_keys():
    with TemporaryDirectory() as scratch, chdir(scratch):
        write_tables()
        X, y = numbers()
        pl.DataFrame(X, ["a", "b", "c"]).with_columns(kind=y).write_parquet("rows.parquet")
        return {line: _keys_of(line) for line in COMMAND_LINES}


def _keys_of(command_line):
    """The path of every value that a command prints, with the JSON types found there."""
    with redirect_stdout(io.StringIO()) as printed:
        assert main([*shlex.split(command_line), "--json"]) == 0
    found = {}
    for path, kind in _walk(json.loads(printed.getvalue()), ""):
        found.setdefault(path, set()).add(kind)
    return {path: sorted(kinds) for path, kinds in sorted(found.items())}


def _walk(value, path):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _walk(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _walk(item, f"{path}[]")
    yield path, "number" if type(value) in (int, float) else type(value).__name__
