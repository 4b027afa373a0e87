"""`vecinos search`"""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from vecinos.cli import console, outputs
from vecinos.cli.commands import SearchArgs
from vecinos.cli.options import keywords
from vecinos.documents.reader import FILE_READERS
from vecinos.runtime.errors import Argument, InputError, Message
from vecinos.storage.archive import is_model_file
from vecinos.tables import documents
from vecinos.tables.table import open_table
from vecinos.tables.wording import quote
from vecinos.workflow.evaluation.summary import Summary
from vecinos.workflow.index.building import text_column
from vecinos.workflow.index.folders import holds_documents
from vecinos.workflow.index.table_index import TableIndex
from vecinos.workflow.model.options import given

_VECTOR_FILES = (".parquet", ".pq", ".npy")


def search(args: SearchArgs) -> Summary:
    questions = {"--query": args.query, "--like": args.like, "--queries": args.queries}
    if args.sync is not None and args.save is None:
        args = replace(args, save=args.file)
    is_asked = outputs.check_question(questions, args)
    if not all(map(str.strip, args.query or ())):
        raise InputError("--query is empty")
    source = None if args.sync is not None and args.save == args.file else args.file
    outputs.check_outputs(args, source, args.queries, *_documents_written(args))
    if args.exclude_self and args.query:
        raise InputError("--exclude-self needs --queries; --like leaves its row out by itself")
    for name in ("where", "min_score", "max_distance", "exclude_self"):
        value = getattr(args, name)
        if not is_asked and value is not None and value is not False:
            unused = " has no effect without --query, --like or --queries"
            console.note(Message(Argument(name), unused))

    where, index = _filter(args.where), TableIndex(**keywords(args, TableIndex))
    if args.sync is not None:
        index = _synced(args, args.sync, index)
    else:
        index = _load(args, index) if is_model_file(args.file) else _fit(args, index)
    outputs.save(index, args.save)
    if not index.n_rows_ and is_asked:
        raise InputError(f"{args.save or args.file!r} holds an empty index")
    summary = Summary({"rows": index.n_rows_, "features": index.features_})
    if is_asked:
        queries = args.query if args.queries is None else args.read(args.queries)
        like = args.like and [_inside(Path(args.sync or args.file), name) for name in args.like]
        options: Any = keywords(args, index.report) | {"where": where, "like": like}
        summary.extend(index.report(queries, args.n or 10, **options))
    return summary


def _documents_written(args: SearchArgs) -> list[str]:
    """Outputs that are named like the folder's documents. The index refuses any link to one."""
    folder = Path(os.path.realpath(args.sync or args.file))
    written = (Path(os.path.realpath(path)) for path in (args.output, args.save) if path)
    inside = (path for path in written if folder in path.parents)
    return [str(path) for path in inside if path.suffix.lower() in FILE_READERS]


def _load(args: SearchArgs, unfitted: TableIndex) -> TableIndex:
    settings = [name for name in given(unfitted) if name != "id"]
    outputs.check_saved(args.file, settings, None if args.queries else args)
    return TableIndex.load(args.file, id=args.id)


def _synced(args: SearchArgs, folder: str, index: TableIndex) -> TableIndex:
    """The command that made an index may be repeated, options and all."""
    if Path(args.file).exists():
        if not is_model_file(args.file):
            raise InputError(f"--sync updates a saved index, and {args.file!r} is none")
        asked, index = given(index), TableIndex.load(args.file)
        changed = [name for name, value in asked.items() if value != getattr(index, name)]
        outputs.check_saved(args.file, changed, None)
    index.verbose = console.shows_progress()
    return index.sync(args.read(folder))


def _fit(args: SearchArgs, index: TableIndex) -> TableIndex:
    table = args.read(args.file)
    is_plain_text = holds_documents(table) or documents.is_prose(table)
    # Only the queries can tell whether a table of words, and numbers too, is searched for words.
    may_be_words = args.query or (args.queries and not args.queries.endswith(_VECTOR_FILES))
    if may_be_words and args.vectors is None and not is_plain_text:
        index.text = text_column(open_table(table), index, args.query or ())
    index.verbose = console.shows_progress()
    return index.fit(table)


def _filter(conditions: list[str] | None) -> dict[str, Any] | None:
    where: dict[str, Any] = {}
    for condition in conditions or ():
        name, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"--where takes COL=VALUE, such as lang=es, not {quote(condition)}")
        where.setdefault(name, []).append(value or None)
    return where or None


def _inside(folder: Path, name: str) -> str:
    """A shell completes a file's name with its folder's."""
    is_inside = folder.is_dir() and Path(name).is_relative_to(folder)
    return Path(name).relative_to(folder).as_posix() if is_inside else name
