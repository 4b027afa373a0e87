"""Deciding what a `TableIndex` compares in a table, and which of its cells it keeps."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from vecinos.encoding.arguments import as_list
from vecinos.encoding.embeddings import EmbeddingEncoder
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import note
from vecinos.search.nearest_neighbors import NearestNeighbors
from vecinos.similarity.text_index import TextIndex
from vecinos.storage.fields import Record
from vecinos.storage.legacy.table_indexes import read_untyped_metadata
from vecinos.tables import RawTable, TableLike, choose_features, documents, open_table
from vecinos.tables.values.types import ColumnType
from vecinos.tables.wording import listing, quote
from vecinos.workflow.index.collection import Collection
from vecinos.workflow.index.documents import Documents
from vecinos.workflow.index.folders import FolderTable, check_size, holds_documents, read_folder
from vecinos.workflow.index.metadata import Metadata, read_ids
from vecinos.workflow.index.options import IndexOptions
from vecinos.workflow.index.rows import FeatureRows, spells_vector, split_values
from vecinos.workflow.index.saving import read_metadata
from vecinos.workflow.model import distances
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.options import Columns, DistanceOptions, given
from vecinos.workflow.model.training_data import unlabeled

_FEATURES_SHOWN = 12
_WORDS_IN_A_TEXT = 3  # with fewer to a cell, a column holds names
_WORDS_IN_A_NOTE = 10


def build_collection(source: TableLike, options: IndexOptions) -> Collection:
    table, is_text = _open(source, options)
    if isinstance(table, FolderTable):
        if not len(table):
            kinds = "PDF, Word, HTML, e-mail or plain text"
            path = documents.origin_of(source)[0]
            raise InputError(f"{path!r} has no readable documents ({kinds})")
        options = replace(options, id=options.id or "file")
        if options.hybrid is None:
            options = replace(options, hybrid=options.text_model is not None)
    options = replace(options, text="text") if is_text and options.text is None else options
    id = None if options.id is None else read_ids(table, options.id).name
    if column := _vector_column(table, options):
        return _vectors(table, column, id, options)
    if column := text_column(table, options):
        return _documents(table, column, id, options)
    if options.text_model is not None:
        raise InputError(f"{table.source} has no column of text to embed", see("text"))
    return _feature_rows(table, id, options)


def upsert_into(collection: Collection, source: TableLike, options: IndexOptions) -> Collection:
    table, metadata = _open(source, options)[0], collection.metadata
    if isinstance(table, FolderTable) and not len(table):
        return collection
    known = {table.match(name): name for name in [*metadata.schema, *collection.features]}
    renamed = pl.DataFrame({known.get(column.name, column.name): column for column in table.cells})
    table = replace(table, cells=renamed)
    for name in sorted({str(metadata.id), *collection.features} - {*table.names}):
        raise InputError(f"{table.source} lacks the column {quote(name)} of the index")
    ignored = [*metadata.ignored, *map(str, as_list(options.ignore))]
    hidden = {*collection.features, *map(table.match, ignored)} - {*metadata.schema}
    return collection.upserted(table, hidden)


def sync_with(collection: Collection, folder: TableLike, options: IndexOptions) -> Collection:
    is_keyed = collection.metadata.id == "file"
    if not (is_keyed and isinstance(collection, Documents) and collection.stamps is not None):
        raise InputError(
            "this index does not know which files it came from, so it cannot be synced; "
            "fit one on the folder, with its files' names as ids"
        )
    known = collection.known_files()
    table = read_folder(folder, replace(options, ignore=collection.metadata.ignored), known)
    gone = sorted(known.keys() - table.stamps.keys())
    n_new = len(table.stamps.keys() - known.keys())
    note(f"{n_new:,} new, {len(table) - n_new:,} changed and {len(gone):,} gone")
    kept = collection.find(table.stamps.keys() - {*table.texts("file")})
    check_size(len(collection.corpus.passages_in(kept)) + sum(map(len, table.passages)), options)
    corpus = collection.corpus.working_with(options.n_jobs, options.verbose)
    synced = upsert_into(replace(collection, stamps=table.stamps, corpus=corpus), table, options)
    return synced.without(gone) if gone else synced


def read_collection(estimator: Any, description: Record) -> Collection:
    """The reverse of `Collection.description`."""
    if not description:
        if not isinstance(estimator, TextIndex):
            raise InputError("a plain NearestNeighbors does not say how to read a query")
        no_columns = Metadata.of(RawTable(pl.DataFrame(), "the index"), None)
        return Documents(estimator.corpus_, no_columns, "text")
    read = read_metadata if "types" in description else read_untyped_metadata
    metadata, corpus = read(description, len(estimator.corpus_)), estimator.corpus_
    if not isinstance(estimator, TextIndex):
        return FeatureRows.described(estimator, metadata, description)
    return Documents.described(corpus, metadata, description)


def text_column(table: RawTable, options: IndexOptions, queries: Sequence[str] = ()) -> Any:
    """The column to search for words, or False if rows are compared. Typed queries tell which."""
    if (text := options.text) is not None:
        return text is not False and table.find(text)
    compares_rows = options.features is not None or given(options, DistanceOptions)
    if compares_rows and options.text_model is None:
        return False
    unwanted = table.find_all([*as_list(options.ignore), *as_list(options.id)])
    name, words = documents.wordiest_column(table, unwanted)
    if name is None or options.text_model is not None:
        return name or False
    if table.vectors and queries and all(map(spells_vector, queries)):
        return False
    values = [value for query in queries for value in split_values(query)]
    is_numeric = all(re.fullmatch(r"[-+\d.,eE?]*", value) for value in values)
    others = (other for other in table.plain_names if other != name)
    numeric = sum(table.texts(n).str.contains(r"^\W*\d").any() for n in others)
    # Short notes, which not every row has, do not make documents of a table of numbers.
    are_notes = words < _WORDS_IN_A_NOTE and (table.texts(name) == "").any()
    is_mostly_numbers = are_notes and 2 * numeric >= max(4, len(table.names))
    is_row = is_numeric if queries else words < _WORDS_IN_A_TEXT or is_mostly_numbers
    return False if is_row and numeric else name


def _open(source: TableLike, options: IndexOptions) -> tuple[RawTable, bool]:
    """The table, and whether it was made of plain texts."""
    if isinstance(source, FolderTable):
        return source, True
    if holds_documents(source):
        return read_folder(source, options, {}), True
    if options.text is None and options.vectors is None and documents.is_prose(source):
        return documents.read_lines(source), True
    return open_table(source), False


def _vector_column(table: RawTable, options: IndexOptions) -> str | None:
    """Unasked, only a column of fractions or of a fixed length, since lists may be of codes."""
    if options.vectors is not None:
        return table.find(options.vectors)
    if options.text or given(options).keys() & {"features", "text_model"}:
        return None
    types: Any = table.cells.schema
    names = [n for n in table.vectors if types[n] == pl.Array or types[n].inner.is_float()]
    names = [name for name in names if name not in table.find_all(options.ignore)]
    if len(names) > 1:
        raise InputError(f"{table.source} has vectors in {listing(names)}", see("vectors"))
    return next(iter(names), None)


def _vectors(table: RawTable, column: str, id: str | None, options: IndexOptions) -> Collection:
    for name in sorted(given(options).keys() & {"features", "keep"}):
        alone = f"the vectors of {quote(column)} are compared alone, so "
        raise InputError(alone, Argument(name), " does not apply")
    if options.text:
        note(Argument("text"), " has no effect beside ", Argument("vectors"))
    note(f"searching the vectors of {quote(column)}", see("vectors", "text"))
    if column not in table.vectors:
        table = table.with_column(column, table.column(column, ColumnType("vector")).values)
    return _feature_rows(table, id, replace(options, features=[column]))


def _documents(table: RawTable, column: str, id: str | None, options: IndexOptions) -> Collection:
    distances.refuse_for_text(given(options), column)
    if not options.scale:
        note(Argument("scale", False), " has no effect on a column of documents")
    vectors = distances.describe_vectors(options.text_model)
    vectors += ", and by its words" if options.hybrid else ""
    note(f"searching {quote(column)} by {vectors}", see("text", "text_model"))
    return Documents.of(table, column, _shown(table, [], id, options), options)


def _feature_rows(table: RawTable, id: str | None, options: IndexOptions) -> Collection:
    if options.hybrid:
        raise InputError(Argument("hybrid"), " applies only to documents", see("text"))
    features, ignore, keep = map(table.find_all, (options.features, options.ignore, options.keep))
    if not features:
        ignore += [id] if id is not None and id not in keep else []
        ignore += _labels(table, ignore, keep)
    data = unlabeled(table, Columns(features=features, ignore=ignore, keep=keep))
    distance = distances.choose_distance(data, options)
    if distance.kind.is_pairwise:
        metric = Argument("metric", options.metric)
        raise InputError("a search computes its own distances, so it takes no ", metric)
    encoding, arguments = distance.fit(data)
    estimator = NearestNeighbors(**arguments, n_jobs=options.n_jobs)
    estimator.fit(encoding.apply(data.X))
    names = data.schema.names
    hidden = names if len(names) > _FEATURES_SHOWN or data.schema.vectors else []
    metadata = _shown(table, hidden, id, options).reading_as(data.schema)
    encoder = None
    if options.text_model is not None:
        encoder = EmbeddingEncoder(options.text_model, options.n_jobs)
    return FeatureRows.of(FittedModel(data.schema, encoding, estimator), metadata, encoder)


def _labels(table: RawTable, ignore: list[str], keep: list[str]) -> list[str]:
    """Beside numbers, categories are what the user wants to be told, and not what to compare."""
    schema = choose_features(table, ignore=ignore, keep=keep)
    labels = [name for name in schema.categorical if name not in keep]
    if not labels or schema.categorical == schema.names:
        return []
    compare = Argument("keep", ...), " compares a category too)"
    note(f"showing {listing(labels)} without comparing (", *compare)
    return labels


def _shown(table: RawTable, hidden: list[str], id: str | None, options: IndexOptions) -> Metadata:
    """The columns that the index keeps."""
    ignored = [name for name in table.find_all(options.ignore) if name != id]
    return Metadata((), id, {}, table.dialect, ignored).extended(table, {*hidden, *ignored})
