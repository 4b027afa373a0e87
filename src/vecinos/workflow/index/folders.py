"""A folder as a table of documents: all of them, or those that an index does not hold yet."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from vecinos.documents.files import Listing, list_folder, read_files
from vecinos.documents.formats import PLAIN_SUFFIXES, Document, Section
from vecinos.documents.mail import address_in, heading
from vecinos.documents.reader import FILE_READERS, Reading, Stamp, stamp_if_unchanged
from vecinos.encoding.passages import passages_of
from vecinos.runtime.arrays import chunks
from vecinos.runtime.errors import Argument, InputError, Private, see
from vecinos.runtime.files import InputFiles
from vecinos.runtime.notes import note, warn
from vecinos.runtime.progress import progress
from vecinos.runtime.threads import thread_count
from vecinos.tables import RawTable, TableLike
from vecinos.tables.documents import is_folder, origin_of
from vecinos.tables.limits import check_bytes
from vecinos.tables.wording import count, listing
from vecinos.workflow.index.options import IndexOptions

MAX_PASSAGES_BY_SPELLING, MAX_PASSAGES_BY_MEANING = 1_000_000, 5_000_000
_FILES_AT_ONCE = 10_000  # so that a vast folder is refused before all its text is in memory
_SOURCE = "the folder"  # whose name no saved note may hold
_OPENING = 200  # characters that show a file
_COLUMNS: dict[str, Any] = {"file": pl.String, "date": pl.Date}
_COLUMNS |= dict.fromkeys(["sender", "subject", "text"], pl.String)
PASSAGE_COLUMNS: dict[str, Any] = {"passage": pl.String, "page": pl.Int64, "attachment": pl.String}


@dataclass(eq=False, kw_only=True)
class FolderTable(RawTable):
    """A row for each file that was read. Its `text` is only the opening."""

    passages: list[list[Section]]
    stamps: dict[str, Stamp]  # of these files, and of those that need no reading


def holds_documents(source: TableLike) -> bool:
    """Whether this is a folder, or a single file that can only be a document."""
    path = Path(origin_of(source)[0] or "")
    is_document = path.suffix.lower() in FILE_READERS.keys() - PLAIN_SUFFIXES
    return is_folder(source) or (is_document and path.is_file())


def read_folder(source: TableLike, options: IndexOptions, known: dict[str, Stamp]) -> FolderTable:
    """The documents in a folder or below it, but for the `known` ones that have not changed.

    A known file that cannot be opened now keeps its stamp, since it may not have changed.
    """
    path, read_options = origin_of(source)
    folder = Path(str(path))
    found = list_folder(folder)
    wanted, stamps = _compare(found, folder if folder.is_dir() else folder.parent, known)
    check_size(len(wanted), options)
    plain = (each for each in wanted.values() if each.suffix.lower() in PLAIN_SUFFIXES)
    check_bytes(sum(each.stat().st_size for each in plain), f"the text in {path!r}")
    ignored = RawTable(pl.DataFrame(schema=_COLUMNS), _SOURCE).find_all(options.ignore)

    rows, passages, n_passages = [], [], 0
    with closing(_read([*wanted.values()], read_options.encoding, options)) as readings:
        for file, (stamp, document, fault) in zip(wanted, readings, strict=True):
            if document is None or stamp is None:
                fate = "is left out"
                if stamp is None and file in known:
                    stamps[file], fate = known[file], "keeps its earlier text"
                warn(f"a file {fate}", Private(f": {file!r} {fault}"))
                continue
            for omission in document.omissions:
                warn("a part of a file is left out", Private(f": in {file!r}, {omission}"))
            stamps[file], sections = stamp, _with_heading(document, ignored)
            passages.append(_passages(sections))
            n_passages += len(passages[-1])
            check_size(n_passages, options)
            rows.append((file, *_facts(file, stamp, document), _opening(sections)))

    name = Private(f" from {folder.resolve().name!r}")
    kind = "new or changed document" if known else "document"
    note(f"read {count(len(rows), kind)}", name, InputFiles(found.documents))
    if found.others:
        names = Private(f": {listing([other.name for other in found.others], 3)}")
        note(f"passing over {count(len(found.others), 'file')} of other kinds", names)
    for option in sorted(read_options.given().keys() - {"encoding"}):
        note(Argument(option), " does not apply to documents, and has no effect on them")
    cells = pl.DataFrame(rows, _COLUMNS, orient="row")
    return FolderTable(cells, _SOURCE, has_types=True, passages=passages, stamps=stamps)


def check_size(n_passages: int, options: IndexOptions) -> None:
    """Refuse a folder before the memory for its vectors is taken."""
    limit = MAX_PASSAGES_BY_SPELLING if options.text_model is None else MAX_PASSAGES_BY_MEANING
    if n_passages > limit:
        vast = f"the folder has more than the limit of {limit:,} passages; index it in parts"
        raise InputError(vast, see("text_model") if options.text_model is None else "")


def _read(
    paths: list[Path], encoding: str | None, options: IndexOptions
) -> Generator[Reading, None, None]:
    with progress("Reading", len(paths), options.verbose and len(paths) > 1) as advance:
        for part in chunks(len(paths), _FILES_AT_ONCE):
            yield from read_files(paths[part], encoding, thread_count(options.n_jobs), advance)


def _compare(
    found: Listing, folder: Path, known: dict[str, Stamp]
) -> tuple[dict[str, Path], dict[str, Stamp]]:
    """The files to read, and the stamps of the known ones that stay as they are."""
    wanted: dict[str, Path] = {}
    stamps: dict[str, Stamp] = {}
    for link in found.links:
        warn("a link to a folder is not followed", Private(f": {_name(link, folder)!r}"))
    for error in found.errors:
        warn("a folder is left out", Private(f": {error}"))
        below = _name(Path(error.filename), folder)
        stamps |= {file: known[file] for file in known if Path(file).is_relative_to(below)}
    for path in found.documents:
        file = _name(path, folder)
        if file in known and (stamp := stamp_if_unchanged(path, known[file])):
            stamps[file] = stamp
        else:
            wanted[file] = path
    return wanted, stamps


def _name(path: Path, folder: Path) -> str:
    return path.relative_to(folder).as_posix().encode(errors="backslashreplace").decode()


def _with_heading(document: Document, ignored: list[str]) -> list[Section]:
    """An e-mail's subject and names can be searched for, unless their column is ignored."""
    hidden = {"from" if column == "sender" else column for column in ignored}
    start = heading({name: text for name, text in document.headers.items() if name not in hidden})
    first, *others = document.sections or [Section("")]
    if start and first.attachment:
        return [Section(start), first, *others]
    return [first._replace(text=start + first.text), *others]


def _passages(sections: list[Section]) -> list[Section]:
    return [
        Section(" ".join(passage.split()), page, attachment)
        for text, page, attachment in sections
        for passage in passages_of(text)
    ]


def _facts(file: str, stamp: Stamp, document: Document) -> tuple[Any, ...]:
    """The date, the sender and the subject."""
    if not file.lower().endswith(".eml"):
        return date.fromtimestamp(stamp.modified / 1e9), None, None
    headers = document.headers
    return document.sent, address_in(headers.get("from", "")), headers.get("subject")


def _opening(sections: list[Section]) -> str:
    return " ".join(sections[0].text[: 5 * _OPENING].split())[:_OPENING]
