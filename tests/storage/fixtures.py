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
from unittest.mock import patch

import numpy as np
import polars as pl

import vecinos
from benchmarks.made_up_files import mail, pdf
from tests.storage.examples import EXAMPLES, TEXTS, interview, make, mixed
from vecinos.cli import main
from vecinos.encoding.embeddings import EmbeddingEncoder, Prompts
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


def _counting_vowels():
    """In place of an embedding model."""

    def embed(self, passages):
        self._prompts = Prompts()
        return np.float32([[*map(text.count, "aeiou")] for text in passages])

    return patch.multiple(EmbeddingEncoder, _embed=embed, prompts=Prompts())


def _folder_index(**arguments):
    Path("folder").mkdir(exist_ok=True)
    Path("folder/a.eml").write_bytes(mail("A quokka", {"b.pdf": pdf(*TEXTS[:2])}))
    Path("folder/long.eml").write_bytes(mail(" ".join(TEXTS * 30)))
    with _counting_vowels():
        return vecinos.TableIndex(**arguments).fit("folder")


def _search_and_sync(index):
    Path("other").mkdir(exist_ok=True)
    Path("other/a.eml").write_bytes(mail("Two quokkas"))
    with _counting_vowels():
        return pl.concat(
            [index.search(["quokka", *TEXTS[:2]]), index.sync("other").search("quokka")]
        )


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
    "table_index-folder": (_folder_index, _search_and_sync),
    "table_index-hybrid": (lambda: _folder_index(text_model="a/b"), _search_and_sync),
    "table_recommender-more": (
        lambda: vecinos.TableRecommender().fit(_ratings(range(40))),
        lambda model: model.partial_fit(_ratings(range(30, 60))).recommend(3),
    ),
    "table_recommender": (
        lambda: vecinos.TableRecommender().fit("likes.csv", titles="titles.csv"),
        lambda model: model.recommend("u3"),
    ),
}


def _ratings(rows):
    cells = [(at % 11, at * 7 % 13, 1 + at % 5) for at in rows]
    return pl.DataFrame(cells, ["user", "item", "rating"], orient="row")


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
