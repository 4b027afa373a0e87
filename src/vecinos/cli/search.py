"""`vecinos search`"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from vecinos.cli import console, outputs
from vecinos.cli.commands import Search
from vecinos.cli.console import Result
from vecinos.cli.keywords import keywords
from vecinos.runtime.errors import InputError
from vecinos.storage.archive import is_model_file
from vecinos.tables import RawTable, documents, open_table
from vecinos.tables.wording import quote
from vecinos.workflow.collection import Collection, Found, Names
from vecinos.workflow.index import TableIndex, like_rows, list_matches, text_column, with_cells
from vecinos.workflow.outcome import Rows
from vecinos.workflow.summary import Grid, number

_QUERIES_LISTED = 20
_WIDEST_TEXT = 100


def run(args: Search) -> Result:
    questions = {"--query": args.query, "--like": args.like, "--queries": args.queries}
    is_asked = outputs.check_question(questions, args.k, args.output)
    if not all(map(str.strip, args.query or ())):
        raise InputError("--query is empty")
    folder = Path(args.file)
    files = map(str, documents.text_files(folder)[0]) if folder.is_dir() else [args.file]
    outputs.check_outputs(args.output, [*files, args.queries])

    index = _load(args) if is_model_file(args.file) else _fit(args)
    outputs.save(index, args.output.save)
    result = Result({"rows": len(index._content), "features": index.features_})
    if is_asked:
        result.extend(_present(index._content, *_answer(index._content, args), args.output.table))
    return result


def _load(args: Search) -> TableIndex:
    settings = keywords(args.wording, args.columns, args.distance)
    outputs.check_saved(args.file, settings, None if args.queries else args.reading)
    index = TableIndex.load(args.file)
    if args.id is not None:
        collection = index.set_params(id=args.id)._content
        index._content = replace(collection, id=collection.table.find(args.id))
    return index


def _fit(args: Search) -> TableIndex:
    table = args.reading.table(args.file)
    settings = keywords(args.wording, args.columns, args.distance)
    settings |= {} if args.id is None else {"id": args.id}
    # Only a typed query can tell whether a table of names and numbers is searched for words.
    if args.query and not (documents.is_folder(table) or documents.is_prose(table)):
        settings["text"] = text_column(open_table(table), settings, args.query)
    return TableIndex(**settings, verbose=console.shows_progress()).fit(table)


def _answer(collection: Collection, args: Search) -> tuple[Names, Found]:
    n = args.k or 10
    if not args.like:
        return collection.search(args.query or args.reading.table(str(args.queries)), n)
    names, positions = [], []
    for like in args.like:
        # A shell completes a file's name with its folder's.
        is_inside = Path(args.file).is_dir() and Path(like).is_relative_to(args.file)
        cell = Path(like).relative_to(args.file).as_posix() if is_inside else like
        position, is_number = collection.locate(cell)
        names.append(f"row {like}" if is_number else like)
        positions.append(position)
    return names, like_rows(collection, positions, n)


def _present(collection: Collection, queries: Names, found: Found, path: str | None) -> Result:
    matches, table, measure = list_matches(collection, found), collection.table, collection.measure
    shown = table.take(matches["row"].to_numpy()) if table.names else table
    cells = pl.DataFrame({name: shown.texts(name) for name in collection.plain_columns})
    matches = matches.with_columns(pl.col("row") + 1)

    results: list[dict[str, Any]] = [{"query": query, "matches": []} for query in queries]
    by_match = cells.to_dicts() or [{}] * matches.height
    for (at, _, row, value), its in zip(matches.rows(), by_match, strict=True):
        results[at]["matches"].append({"row": row, measure: value, "cells": its})
    result = Result({"results": results})
    if path is not None:
        named = matches.with_columns(query=pl.Series(queries).gather(matches["query"]))
        Rows(RawTable(with_cells(named, cells), "the matches", table.dialect)).write(path)
        return result

    header = ["row", measure, *cells.columns]
    for query, its_matches in (each.values() for each in results[:_QUERIES_LISTED]):
        name = quote(query) if isinstance(query, str) else f"query {query}"
        lines = [
            [str(row), number(value), *(" ".join(cell.split()) for cell in its.values())]
            for row, value, its in (match.values() for match in its_matches)
        ]
        grid = Grid(f"Most like {name}", header, lines, len(header), _WIDEST_TEXT)
        result.blocks.append(grid if lines else f"Nothing is like {name}")
    if (more := len(queries) - _QUERIES_LISTED) > 0:
        result.blocks.append(f"and {more:,} more queries; -o FILE writes them all")
    return result
