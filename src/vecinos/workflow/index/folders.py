"""A folder as a table of documents: all of them, or those that an index does not hold yet."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from vecinos.documents.files import list_folder, read_files
from vecinos.documents.formats import PLAIN_SUFFIXES, Document, Section
from vecinos.documents.reader import Stamp, stamp_if_unchanged
from vecinos.encoding.passages import passages_of
from vecinos.runtime.errors import Argument, Private
from vecinos.runtime.files import InputFiles
from vecinos.runtime.notes import note, warn
from vecinos.runtime.threads import thread_count
from vecinos.tables import RawTable, TableLike
from vecinos.tables.documents import origin_of
from vecinos.tables.limits import check_bytes
from vecinos.tables.wording import count, listing

_OPENING = 200  # characters that show a file
_COLUMNS: dict[str, Any] = {"file": pl.String, "date": pl.Date}
_COLUMNS |= dict.fromkeys(["sender", "subject", "text"], pl.String)
PASSAGE_COLUMNS: dict[str, Any] = {"passage": pl.String, "page": pl.Int64, "attachment": pl.String}


@dataclass(eq=False, kw_only=True)
class FolderTable(RawTable):
    """A row for each file that was read. Its `text` is only the opening."""

    passages: list[list[Section]]
    stamps: dict[str, Stamp]  # of these files, and of those that need no reading


def read_folder(
    source: TableLike, known: dict[str, Stamp], n_jobs: int | None, verbose: bool
) -> FolderTable:
    """The documents in a folder or below it, but for the `known` ones that have not changed.

    A known file that cannot be opened now keeps its stamp, since it may not have changed.
    """
    path, options = origin_of(source)
    folder = Path(str(path))
    name, found = repr(folder.resolve().name), list_folder(folder)
    stamps: dict[str, Stamp] = {}
    for error in found.errors:
        warn("a folder is left out", Private(f": {error}"))
        below = _name(Path(error.filename), folder)
        stamps |= {file: known[file] for file in known if Path(file).is_relative_to(below)}
    wanted = {}
    for file_path in found.documents:
        file = _name(file_path, folder)
        if file in known and (stamp := stamp_if_unchanged(file_path, known[file])):
            stamps[file] = stamp
        else:
            wanted[file] = file_path
    plain = (each for each in wanted.values() if each.suffix.lower() in PLAIN_SUFFIXES)
    check_bytes(sum(each.stat().st_size for each in plain), f"the text in {path!r}")

    rows, passages = [], []
    readings = read_files([*wanted.values()], options.encoding, thread_count(n_jobs), verbose)
    for file, (stamp, document, fault) in zip(wanted, readings, strict=True):
        if document is None or stamp is None:
            fate = "is left out"
            if stamp is None and file in known:
                stamps[file], fate = known[file], "keeps its earlier text"
            warn(f"a file {fate}", Private(f": {file!r} {fault}"))
            continue
        for omission in document.omissions:
            warn("a part of a file is left out", Private(f": in {file!r}, {omission}"))
        stamps[file] = stamp
        passages.append(_passages(document))
        rows.append(_row(file, stamp, document))

    note(f"read {count(len(rows), 'document')} from {name}", InputFiles(found.documents))
    if found.others:
        names = Private(f": {listing([other.name for other in found.others], 3)}")
        note(f"passing over {count(len(found.others), 'file')} of other kinds", names)
    for option in sorted(options.given().keys() - {"encoding"}):
        note(Argument(option), f" does not apply to {name}, and has no effect on it")
    cells = pl.DataFrame(rows, _COLUMNS, orient="row")
    return FolderTable(cells, name, has_types=True, passages=passages, stamps=stamps)


def _name(path: Path, folder: Path) -> str:
    return path.relative_to(folder).as_posix().encode(errors="backslashreplace").decode()


def _passages(document: Document) -> list[Section]:
    return [
        Section(" ".join(passage.split()), page, attachment)
        for text, page, attachment in document.sections
        for passage in passages_of(text)
    ] or [Section("")]


def _row(file: str, stamp: Stamp, document: Document) -> tuple[Any, ...]:
    day = document.sent
    if not file.lower().endswith(".eml"):
        day = date.fromtimestamp(stamp.modified / 1e9)
    start = "".join(section.text[: 5 * _OPENING] for section in document.sections[:1])
    return file, day, document.sender, document.subject, " ".join(start.split())[:_OPENING]
