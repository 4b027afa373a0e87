"""`vecinos search`"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vecinos.cli import console, outputs
from vecinos.cli.commands import Search
from vecinos.cli.console import Result
from vecinos.cli.keywords import keywords
from vecinos.cli.options import flag
from vecinos.runtime.errors import InputError
from vecinos.runtime.threads import thread_count
from vecinos.storage.archive import is_model_file
from vecinos.tables import documents, open_table
from vecinos.tables.wording import quote
from vecinos.workflow.evaluation.result import Rows
from vecinos.workflow.evaluation.summary import Grid, number
from vecinos.workflow.index.building import text_column
from vecinos.workflow.index.collection import Collection, Limits, Matches, Names, Queries
from vecinos.workflow.index.table_index import TableIndex, with_cells

_QUERIES_LISTED = 20
_WIDEST_TEXT = 100
_VECTOR_FILES = (".parquet", ".pq", ".npy")


def run(args: Search) -> Result:
    questions = {"--query": args.query, "--like": args.like, "--queries": args.queries}
    is_asked = outputs.check_question(questions, args.k, args.output)
    if not all(map(str.strip, args.query or ())):
        raise InputError("--query is empty")
    folder = Path(args.file)
    files = map(str, documents.text_files(folder)[0]) if folder.is_dir() else [args.file]
    outputs.check_outputs(args.output, [*files, args.queries])

    if args.exclude_self and args.query:
        raise InputError("--exclude-self needs --queries; --like leaves its row out by itself")
    for name in ("where", "min_score", "max_distance", "exclude_self") if not is_asked else ():
        if getattr(args, name) is not None and getattr(args, name) is not False:
            console.note(f"{flag(name)} has no effect without --query, --like or --queries")

    settings = keywords(args.wording, args.columns, args.distance)
    settings |= {} if args.vectors is None else {"vectors": args.vectors}
    index = _load(args, settings) if is_model_file(args.file) else _fit(args, settings)
    collection = index._fitted()
    limits = Limits(
        args.k or 10, _filter(collection, args.where), args.min_score, args.max_distance
    )
    outputs.save(index, args.output.save)
    result = Result({"rows": index.n_rows_, "features": index.features_})
    if is_asked:
        queries = _queries(collection, args)
        outputs.check_room(args.output.table, collection.expected_matches(queries, limits))
        matches = collection.nearest(queries, limits, thread_count(index.n_jobs))
        result.extend(_present(collection, queries.names, matches, args.output.table))
    return result


def _load(args: Search, settings: dict[str, Any]) -> TableIndex:
    outputs.check_saved(args.file, settings, None if args.queries else args.reading)
    index = TableIndex.load(args.file, id=args.id)
    if not index.n_rows_:
        raise InputError(f"{args.file!r} holds an empty index")
    return index


def _fit(args: Search, settings: dict[str, Any]) -> TableIndex:
    table = args.reading.table(args.file)
    settings |= {} if args.id is None else {"id": args.id}
    is_plain_text = documents.is_folder(table) or documents.is_prose(table)
    # Only the queries can tell whether a table of words, and numbers too, is searched for words.
    may_be_words = args.query or (args.queries and not args.queries.endswith(_VECTOR_FILES))
    if may_be_words and args.vectors is None and not is_plain_text:
        settings["text"] = text_column(open_table(table), settings, args.query or ())
    return TableIndex(**settings, verbose=console.shows_progress()).fit(table)


def _filter(collection: Collection, conditions: list[str] | None) -> dict[str, Any] | None:
    where: dict[str, Any] = {}
    for condition in conditions or ():
        name, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"--where takes COL=VALUE, such as lang=es, not {quote(condition)}")
        # A position would count the columns kept, and not the file's.
        where.setdefault(collection.cells.table.match(name) or name, []).append(value or None)
    return where or None


def _queries(collection: Collection, args: Search) -> Queries:
    if not args.like:
        asked = args.query or args.reading.table(str(args.queries))
        return collection.read_queries(asked, args.exclude_self)
    names, positions = [], []
    for like in args.like:
        # A shell completes a file's name with its folder's.
        is_inside = Path(args.file).is_dir() and Path(like).is_relative_to(args.file)
        cell = Path(like).relative_to(args.file).as_posix() if is_inside else like
        position, is_number = collection.locate(cell)
        names.append(f"row {position + 1}" if is_number else like)
        positions.append(position)
    return collection.own_queries(names, np.array(positions))


def _present(collection: Collection, names: Names, found: Matches, path: str | None) -> Result:
    table, measure = collection.cells.table, collection.measure
    shown = table.take(found.rows) if table.names else table
    cells = pl.DataFrame({name: shown.texts(name) for name in table.plain_names})
    queries = [name if isinstance(name, int) else str(name) for name in names]
    columns = found._replace(rows=found.rows + 1)
    matches = dict(zip(["query", "rank", "row", measure], columns, strict=True))

    results: list[dict[str, Any]] = [{"query": query, "matches": []} for query in queries]
    by_match = cells.to_dicts() or [{}] * len(found.rows)
    for (at, _, row, value), its in zip(pl.DataFrame(matches).rows(), by_match, strict=True):
        results[at]["matches"].append({"row": row, measure: value, "cells": its})
    result = Result({"results": results})
    if path is not None:
        named = matches | {"query": pl.Series(queries).gather(found.queries)}
        rows = with_cells(named, shown.cells)
        if Path(path).suffix.lower() not in (".parquet", ".pq"):
            for name in (name for name in table.names if name not in table.plain_names):
                console.note(f"column {quote(name)} is left out; a .parquet file would keep it")
            rows = with_cells(named, shown.cells.select(shown.cells[n] for n in table.plain_names))
        Rows(replace(shown, cells=rows, lines=np.empty(0, np.int64))).write(path)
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
