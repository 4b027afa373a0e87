"""`vecinos search`"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from vecinos.cli import console, outputs
from vecinos.cli.collection import Collection, Documents, Found, Rows, load_collection, split_values
from vecinos.cli.commands import Search
from vecinos.cli.console import Grid, Result, number
from vecinos.cli.documents import (
    is_prose,
    read_folder,
    read_lines,
    table_of,
    text_files,
    wordiest_column,
)
from vecinos.cli.examples import read, unlabelled
from vecinos.cli.model import Model
from vecinos.cli.options import Distance, Features, flag, given
from vecinos.cli.space import choose_space
from vecinos.cli.text import describe_vectors, refuse_for_text
from vecinos.runtime.errors import InputError
from vecinos.search.nearest_neighbors import NearestNeighbors
from vecinos.similarity.text_index import TextIndex
from vecinos.storage.archive import is_model_file
from vecinos.tables import RawTable, choose_features
from vecinos.tables.wording import count, listing, quote, unique_names

_OPENING = 200  # characters that show a file
_FEATURES_SHOWN = 12
_WORDS_IN_A_TEXT = 3  # with fewer to a cell, a column holds names
_QUERIES_LISTED = 20
_WIDEST_TEXT = 100


def run(args: Search) -> Result:
    questions = [args.query, args.like, args.queries]
    if questions.count(None) < 2 or (questions.count(None) == 3 and args.output.save is None):
        raise InputError("give one of --query, --like and --queries, or only --save")
    folder = Path(args.file)
    files = map(str, text_files(folder)[0]) if folder.is_dir() else [args.file]
    outputs.check_outputs(args.output, [*files, args.queries])

    collection = _load(args) if is_model_file(args.file) else _build(args)
    outputs.save(collection, args.output.save)
    result = Result({"rows": len(collection), "features": collection.features})
    if questions.count(None) < 3:
        result.extend(_present(collection, *_answer(collection, args), args.output.table))
    return result


def _load(args: Search) -> Collection:
    settings = given(args.wording) | given(args.columns) | given(args.distance)
    if names := [name for name, value in settings.items() if value is not False]:
        raise InputError(f"{args.file!r} is a saved index, so {flag(names[0])} cannot change it")
    return load_collection(args.file)


def _build(args: Search) -> Collection:
    if Path(args.file).is_dir():
        table = read_folder(Path(args.file), args.reading.encoding)
        opening = pl.col("text").str.slice(0, 5 * _OPENING).str.replace_all(r"\s+", " ")
        cells = table.cells.with_columns(opening.str.strip_chars().str.slice(0, _OPENING))
        return _documents(table, table.find(args.wording.text or "text"), cells, args)
    if args.wording.text is None and is_prose(args.file, args.reading):
        table = read_lines(args.file, args.reading.encoding)
        return _documents(table, "text", table.cells, args)
    table = read(args.file, args.reading)
    if (column := _text_column(table, args)) is None:
        return _rows(table, args)
    ignored = table.find_all(args.columns.ignore or ())
    return _documents(table, column, _cells_but(table, ignored), args)


def _text_column(table: RawTable, args: Search) -> str | None:
    """The column to search for words, or None if it is rows that are to be compared."""
    if args.wording.text is not None:
        return table.find(args.wording.text)
    if args.wording.model is None and (args.distance != Distance() or args.columns.features):
        return None
    name, words = wordiest_column(table, table.find_all(args.columns.ignore or ()))
    if args.wording.model is not None:
        if name is None:
            raise InputError(f"{table.source} has no column of text for --model; see --text")
        return name
    if args.query is not None:
        is_a_row = all(re.fullmatch(r"[-+\d.,eE?]*", value) for value in split_values(args.query))
    else:
        is_a_row = words < _WORDS_IN_A_TEXT
    has_numbers = any(
        table.texts(n).str.contains(r"^\W*\d").any() for n in table.names if n != name
    )
    return None if is_a_row and has_numbers else name


def _documents(table: RawTable, column: str, cells: pl.DataFrame, args: Search) -> Documents:
    refuse_for_text(given(args.distance) | given(args.columns), column)
    model = args.wording.model
    console.note(f"searching {quote(column)} by {describe_vectors(model)} (see --text, --model)")
    index = TextIndex(model, verbose=console.shows_progress()).fit(table.texts(column))
    return Documents(cells, table.dialect, index.set_params(verbose=False), column)


def _rows(table: RawTable, args: Search) -> Rows:
    if args.distance.metric == "precomputed":
        raise InputError("search computes its own distances, so it takes no --metric precomputed")
    examples = unlabelled(table, _without_labels(table, args.columns))
    space = choose_space(args.distance, examples)
    encoding, distance = space.fit(examples)
    estimator = NearestNeighbors(**distance).fit(encoding.apply(examples.X))
    features = examples.schema.names
    hidden = features if len(features) > _FEATURES_SHOWN else []
    model = Model(examples.schema, encoding, estimator, table.lines)
    return Rows(_cells_but(table, hidden), table.dialect, model)


def _without_labels(table: RawTable, columns: Features) -> Features:
    """Beside numbers, categories are what the user wants to be told, and not what to compare."""
    if columns.features:
        return columns
    ignore, keep = table.find_all(columns.ignore or ()), table.find_all(columns.keep or ())
    schema = choose_features(table, ignore=ignore, keep=keep)
    labels = [name for name in schema.categorical if name not in keep]
    if not labels or schema.categorical == schema.names:
        return columns
    console.note(f"showing {listing(labels)} without comparing (--keep compares a category too)")
    return replace(columns, ignore=[*ignore, *labels])


def _cells_but(table: RawTable, hidden: list[str]) -> pl.DataFrame:
    unwanted = {*hidden, *(name for name, dtype in table.cells.schema.items() if dtype.is_nested())}
    return pl.DataFrame({name: table.texts(name) for name in table.names if name not in unwanted})


def _answer(collection: Collection, args: Search) -> tuple[Sequence[str | int], Found]:
    if args.query is not None:
        return [args.query], collection.ask(args.query, args.k)
    if args.queries is not None:
        return collection.ask_file(args.queries, args.reading, args.k)
    like = str(args.like)
    position = _position(collection, like, args.file)
    return [f"row {like}" if like.isdecimal() else like], collection.like(position, args.k)


def _position(collection: Collection, like: str, source: str) -> int:
    """A row by its number from 1, or else by a cell that it alone has, such as a file's name."""
    if re.fullmatch(r"[0-9]{1,18}", like):
        if not 1 <= int(like) <= len(collection):
            raise InputError(f"--like takes a row from 1 to {len(collection):,}, not {like}")
        return int(like) - 1
    path = Path(like)
    name = (path.relative_to(source) if path.is_relative_to(source) else path).as_posix()
    rows = {row for column in collection.cells for row in column.is_in([like, name]).arg_true()}
    if len(rows) != 1:
        raise InputError(
            "--like takes a row's number, or a cell that one row has, such as a file's name; "
            f"{count(len(rows), 'row')} have {quote(like)}"
        )
    return int(rows.pop())


def _present(
    collection: Collection, queries: Sequence[str | int], found: Found, destination: str | None
) -> Result:
    ids, measures = found
    asked, ranks = np.nonzero(~np.isnan(measures))
    rows, measures = ids[asked, ranks], measures[asked, ranks]
    cells = collection.cells[rows] if collection.cells.width else pl.DataFrame()
    shown = cells.to_dicts() or [{}] * len(rows)

    matches: list[list[dict[str, object]]] = [[] for _ in queries]
    lines: list[list[list[str]]] = [[] for _ in queries[:_QUERIES_LISTED]]
    for at, row, measure, its in zip(asked, rows + 1, measures, shown, strict=True):
        matches[at].append({"row": row, collection.measure: measure, "cells": its})
        if at < len(lines):
            texts = (" ".join(cell.split()) for cell in its.values())
            lines[at].append([str(row), number(measure), *texts])
    results = [{"query": q, "matches": its} for q, its in zip(queries, matches, strict=True)]
    result = Result({"results": results})

    if destination is not None:
        leading = [
            pl.Series(queries).gather(asked),
            *map(pl.Series, (ranks + 1, rows + 1, measures)),
        ]
        names = unique_names(["query", "rank", "row", collection.measure, *cells.columns])
        frame = pl.DataFrame(dict(zip(names, [*leading, *cells], strict=True)))
        outputs.write(table_of(frame, "the matches", collection.dialect), destination)
        return result
    header = ["row", collection.measure, *cells.columns]
    for query, its_lines in zip(queries, lines, strict=False):
        name = quote(query) if isinstance(query, str) else f"query {query}"
        grid = Grid(f"Most like {name}", header, its_lines, len(header), _WIDEST_TEXT)
        result.blocks.append(grid if its_lines else f"Nothing is like {name}")
    if more := len(queries) - len(lines):
        result.blocks.append(f"and {more:,} more queries; -o FILE writes them all")
    return result
