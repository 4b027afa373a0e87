"""The files of tests/storage/version*/: a model of each kind, and the answers that it gave.

    python -m tests.storage.fixtures

writes those that the current version lacks. Users have files like these, so once a release has
written one it is never replaced: if it stops opening, mend the reader.
"""

import io
import json
import shlex
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import vecinos
from tests.storage.examples import EXAMPLES, TEXTS, interview, make, mixed
from vecinos.cli import main
from vecinos.storage.archive import VERSION

FOLDER = Path(__file__).parent

# For each description that the command line adds: what saves one, and what asks it a question.
COMMANDS = {
    "cli-classify": (
        "classify train.csv --folds 0 --min-share 0.6",
        "predict {} new.csv --explain",
    ),
    "cli-regress": ("regress train.csv -t length --folds 0", "predict {} new.csv"),
    "cli-select": ("select train.csv --metric euclidean", "predict {} new.csv --explain"),
    "cli-cluster": ("cluster train.csv -k 3", "predict {} new.csv"),
    "cli-text": ("classify texts.csv --text text --folds 0", "predict {} texts.csv --explain"),
    "cli-rows": ("search train.csv", "search {} --queries new.csv -k 2"),
    "cli-documents": ("search texts.csv --text text", "search {} --query penguin -k 2"),
    "cli-ratings": ("recommend likes.csv --titles titles.csv", "recommend {} --user u3"),
}


def _changed_index(**arguments):
    index = vecinos.TableIndex(id="id", **arguments).fit(documents())
    return index.upsert(documents()[:1].with_columns(text=pl.lit("A quokka"))).remove("d1")


# For each estimator on tables: what fits one, and a question whose answer is a frame.
ON_TABLES = {
    "table_model": (
        lambda: vecinos.TableModel(min_share=0.6).fit("train.csv"),
        lambda model: model.explain("new.csv"),
    ),
    "table_model-vectors": (
        lambda: vecinos.TableModel(n_neighbors=3).fit(documents()),
        lambda model: model.explain(documents()),
    ),
    "table_index": (
        lambda: vecinos.TableIndex().fit("train.csv"),
        lambda index: index.like(3, 2),
    ),
    "table_index-vectors": (
        _changed_index,
        lambda index: index.upsert(documents()[1]).like("d0", where={"kind": "a"}),
    ),
    "table_index-documents": (
        lambda: _changed_index(text="text", ignore="vector"),
        lambda index: index.upsert(documents()[1]).search(["quokka", "penguin"], 2),
    ),
    "table_recommender": (
        lambda: vecinos.TableRecommender().fit("likes.csv", titles="titles.csv"),
        lambda model: model.recommend("u3"),
    ),
}


def documents():
    vectors = np.float32(np.arange(15).reshape(5, 3) ** 2 % 7)
    ids = [f"d{at}" for at in range(5)]
    return pl.DataFrame({"id": ids, "text": TEXTS, "vector": vectors, "kind": [*"aabba"]})


def saved(names):
    """The files that any release has written of these."""
    return sorted(path for path in FOLDER.glob("version*/**/*.vecinos") if path.stem in names)


def ask(path):
    """The answer of a saved estimator on tables."""
    frame = ON_TABLES[path.stem][1](vecinos.load(path))
    return json.loads(frame.write_json())


def write_tables():
    """The commands' inputs, in the current folder."""
    for name, (X, y) in {"train.csv": mixed(), "new.csv": mixed(6, 100)}.items():
        X.with_columns(kind=y).write_csv(name)
    pl.DataFrame({"text": TEXTS, "kind": [*"aabba"]}).write_csv("texts.csv")
    likes = [(f"u{at % 11}", at * 7 % 13) for at in range(40)]
    pl.DataFrame(likes, ["user", "item"], orient="row").write_csv("likes.csv")
    pl.DataFrame({"item": range(13), "title": [*"ABCDEFGHIJKLM"]}).write_csv("titles.csv")


def run(command, path):
    """The JSON that a command prints, with {} standing for the model file."""
    words = [str(path) if word == "{}" else word for word in shlex.split(command)]
    with redirect_stdout(io.StringIO()) as printed:
        assert main([*words, "--json"]) == 0
    return json.loads(printed.getvalue())


def write(path):
    name = path.stem
    if name in COMMANDS:
        saving, asking = COMMANDS[name]
        run(f"{saving} --save {{}}", path)
        answers = run(asking, path)
    elif name in ON_TABLES:
        vecinos.save(ON_TABLES[name][0](), path)
        answers = ask(path)
    else:
        model = make(name)
        vecinos.save(model, path)
        answers = interview(model, EXAMPLES[name][1])
    path.with_suffix(".json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    (current := FOLDER / f"version{VERSION}").mkdir(exist_ok=True)
    with TemporaryDirectory() as scratch, chdir(scratch):
        write_tables()
        for name in *EXAMPLES, *COMMANDS, *ON_TABLES:
            if not (path := current / f"{name}.vecinos").exists():
                write(path)
