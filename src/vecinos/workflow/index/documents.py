"""The collection of documents, each of which scores as its best passage does."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import polars as pl

from vecinos.documents.formats import Section
from vecinos.documents.reader import Stamp
from vecinos.encoding.arguments import as_list, python_value
from vecinos.encoding.passages import passages_of
from vecinos.encoding.text import as_texts
from vecinos.runtime.arrays import Bools
from vecinos.runtime.errors import InputError
from vecinos.runtime.notes import note
from vecinos.similarity.text_corpus import Passages, TextCorpus
from vecinos.similarity.text_index import TextIndex
from vecinos.storage import fields
from vecinos.storage.fields import Record, require
from vecinos.tables import RawTable, open_table
from vecinos.tables.documents import is_prose, read_lines, wordiest_column
from vecinos.tables.wording import quote
from vecinos.workflow.index.collection import Collection, Found, Matches, Names, Queries
from vecinos.workflow.index.folders import PASSAGE_COLUMNS, FolderTable
from vecinos.workflow.index.metadata import Metadata
from vecinos.workflow.index.options import IndexOptions
from vecinos.workflow.index.saving import as_parquet, from_parquet

_MOST_CHUNKS = 64


@dataclass(frozen=True)
class Documents(Collection):
    measure = "score"
    corpus: TextCorpus
    column: str
    passages: pl.DataFrame | None = None  # a row for each of the corpus, once any is to be shown
    stamps: dict[str, Stamp] | None = None  # by file, if it was made from a folder

    @classmethod
    def of(cls, table: RawTable, column: str, metadata: Metadata, options: IndexOptions) -> Self:
        texts, model = _passages_in(table, column), options.text_model
        hybrid = options.hybrid or False
        corpus = TextCorpus.learn(texts, model, hybrid, options.n_jobs, options.verbose)
        stamps = table.stamps if isinstance(table, FolderTable) and metadata.id == "file" else None
        return cls(corpus, metadata, column, None, stamps)._showing(table, texts, 0)

    @classmethod
    def described(cls, corpus: TextCorpus, metadata: Metadata, description: Record) -> Self:
        corpus.vectors.n_changed = fields.count({"n_changed": 0} | description, "n_changed")
        passages = stamps = None
        if "passages" in description:
            passages = from_parquet(description["passages"])
            is_sound = "passage" in passages and passages.height == len(corpus.vectors)
            require(is_sound, "the passages are not the vectors'")
        if "stamps" in description:
            stamps = {str(file): Stamp(*stamp) for file, *stamp in description["stamps"]}
        return cls(corpus, metadata, str(description["column"]), passages, stamps)

    @property
    def features(self) -> list[str]:
        return [self.column]

    @property
    def estimator(self) -> TextIndex:
        model = getattr(self.corpus.vectors.encoder, "model", None)
        return TextIndex(model, hybrid=self.corpus.words is not None).fit(self.corpus)

    def known_files(self) -> dict[str, Stamp]:
        stamps = self.stamps or {}
        return {file: stamps[file] for file in self.ids() if file in stamps}

    def _open(self, source: Any) -> RawTable:
        return open_texts(source)

    def _encode(self, queries: Any) -> tuple[Names, Any]:
        if isinstance(queries, str) and not queries.strip():
            raise InputError("the query is empty")
        if isinstance(queries, RawTable):
            queries = query_texts(queries, self.column)
        elif isinstance(queries, Mapping):
            queries = [queries]
        rows = as_list(python_value(queries))
        texts = as_texts([r.get(self.column, r) if isinstance(r, Mapping) else r for r in rows])
        return texts, texts

    def _search(self, queries: Queries, n: int, where: Bools | None, threads: int) -> Found:
        if queries.own is None:
            found = self.corpus.search(queries.rows, n, where, threads=threads)
        else:
            found = self.corpus.compare(queries.rows, queries.own, n, where, threads=threads)
        return found._replace(scores=np.where(found.scores > 0, found.scores, -np.inf))

    def places_of(self, found: Matches) -> pl.DataFrame:
        if self.passages is None or found.passages is None:
            return pl.DataFrame()
        return self.passages[found.passages]

    def _with_rows(self, table: RawTable) -> Self:
        texts, corpus = _passages_in(table, self.column), copy(self.corpus)
        corpus.add(texts)
        longer = replace(self, corpus=corpus, stamps=self._stamps_with(table))
        return longer._showing(table, texts, len(self.corpus.vectors))

    def _stamps_with(self, table: RawTable) -> dict[str, Stamp] | None:
        """A row that comes from a table no longer follows a file."""
        if self.stamps is None or self.metadata.id != "file":
            return None
        if isinstance(table, FolderTable):
            return self.stamps | table.stamps
        replaced = {*table.texts("file")}
        return {file: stamp for file, stamp in self.stamps.items() if file not in replaced}

    def _showing(self, table: RawTable, texts: Passages, first: int) -> Self:
        """With the passages of these new rows, unless their column is not to be kept."""
        of_files = _passages_of_files(table, self.column)
        is_needless = self.passages is None and not of_files and max(map(len, texts)) == 1
        if is_needless or self.column in self.metadata.ignored:
            return self
        if of_files:
            new = pl.DataFrame([*chain(*of_files)], PASSAGE_COLUMNS, orient="row")
        else:  # a short text is in its own cell
            quoted = chain(*(its if len(its) > 1 else [None] for its in texts))
            new = pl.DataFrame({"passage": [*quoted]}, {"passage": pl.String})
        old = new.clear(first) if self.passages is None else self.passages
        rechunk = old.n_chunks() > _MOST_CHUNKS
        return replace(self, passages=pl.concat([old, new], how="diagonal", rechunk=rechunk))

    def _tidied(self, n_changed: int) -> Self:
        self.corpus.count_changes(n_changed)
        return super()._tidied(n_changed)

    def compacted(self) -> Self:
        whole = super().compacted()
        if whole is self or self.passages is None:
            return whole
        kept = self.corpus.passages_in(self.corpus.visible())
        return replace(whole, passages=self.passages[kept])

    def description(self) -> Record:
        record: Record = {"column": self.column, "n_changed": self.corpus.vectors.n_changed}
        if self.passages is not None:
            record["passages"] = as_parquet(self.passages)
        if self.stamps is not None:
            record["stamps"] = [[file, *stamp] for file, stamp in self.known_files().items()]
        return super().description() | record


def _passages_of_files(table: RawTable, column: str) -> list[list[Section]]:
    return table.passages if isinstance(table, FolderTable) and column == "text" else []


def _passages_in(table: RawTable, column: str) -> Passages:
    if of_files := _passages_of_files(table, column):
        return [[passage.text for passage in passages] for passages in of_files]
    return [*map(passages_of, table.texts(table.find(column)))]


def open_texts(source: Any) -> RawTable:
    """A table of queries, or the lines of a file of prose that are not empty."""
    if not is_prose(source, piped=True):
        return open_table(source)
    lines = read_lines(source)
    return lines.take((lines.texts("text") != "").to_numpy())


def query_texts(table: RawTable, column: str | None) -> list[str]:
    """The texts of the index's own column, or else of the one with the most words."""
    name = table.names[0] if table.cells.dtypes == [pl.String] else None
    if not (name := name or (column and table.match(column)) or wordiest_column(table, [])[0]):
        raise InputError(f"{table.source} has no column {quote(column or 'text')} of queries")
    if len(table.names) > 1:
        note(f"the queries are in column {quote(name)}")
    return table.texts(name).to_list()
