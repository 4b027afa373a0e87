"""Deciding what a `TableIndex` compares in a table, and which of its cells it keeps."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from vecinos.encoding.embeddings import EmbeddingEncoder
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import note
from vecinos.search.nearest_neighbors import NearestNeighbors
from vecinos.similarity.text_index import TextIndex
from vecinos.storage import fields
from vecinos.storage.fields import Record
from vecinos.tables import RawTable, TableLike, choose_features, documents, open_table
from vecinos.tables.options import as_list
from vecinos.tables.values.types import ColumnType
from vecinos.tables.wording import listing, quote
from vecinos.workflow.index.collection import Collection
from vecinos.workflow.index.documents import Documents
from vecinos.workflow.index.metadata import Cells, read_ids
from vecinos.workflow.index.rows import Records, spells_vector, split_values
from vecinos.workflow.model import distances
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.settings import Settings
from vecinos.workflow.model.training_data import Columns, unlabelled

_DISTANCE = ("metric", "p", "metric_params", "feature_weights", "scale")
_OPENING = 200  # characters that show a file
_FEATURES_SHOWN = 12
_WORDS_IN_A_TEXT = 3  # with fewer to a cell, a column holds names
_WORDS_IN_A_NOTE = 10


def build_collection(source: TableLike, settings: Settings) -> Collection:
    table, is_text = _open(source, settings)
    settings = {"text": "text"} | settings if is_text else settings
    id = table.find(settings["id"]) if "id" in settings else None
    if id is not None:
        read_ids(table, id)
    if column := _vector_column(table, settings):
        return _vectors(table, column, id, settings)
    if column := text_column(table, settings):
        return _documents(table, column, id, settings, shorten=documents.is_folder(source))
    if "text_model" in settings:
        raise InputError(f"{table.source} has no column of text to embed", see("text"))
    return _records(table, id, settings)


def upsert_into(collection: Collection, source: TableLike, settings: Settings) -> Collection:
    table, cells = _open(source, settings)[0], collection.cells
    known = {table.match(name): name for name in [*cells.schema, *collection.features]}
    renamed = pl.DataFrame({known.get(column.name, column.name): column for column in table.cells})
    table = replace(table, cells=renamed)
    for name in sorted({str(cells.id), *collection.features} - {*table.names}):
        raise InputError(f"{table.source} lacks the column {quote(name)} of the index")
    ignored = [*cells.ignored, *map(str, as_list(settings.get("ignore")))]
    hidden = {*collection.features, *map(table.match, ignored)} - {*cells.schema}
    shown = _shortened(table) if documents.is_folder(source) else table
    return collection.upserted(table, _without(shown, hidden - {cells.id}))


def read_collection(estimator: Any, description: Record) -> Collection:
    """The reverse of `Collection.description`."""
    if not isinstance(estimator, TextIndex):
        if not description:
            raise InputError("a plain NearestNeighbors does not say how to read a query")
        cells = Cells.described(description, estimator.n_samples_fit_)
        return Records.described(estimator, cells, description)
    if not description:
        return Documents.of(
            estimator, Cells.of(RawTable(pl.DataFrame(), "the index"), None), "text"
        )
    cells = Cells.described(description, estimator.n_texts_)
    n_changed = fields.count({"n_changed": 0} | description, "n_changed")
    return Documents.of(estimator, cells, str(description["column"]), n_changed)


def text_column(table: RawTable, settings: Mapping[str, Any], queries: Sequence[str] = ()) -> Any:
    """The column to search for words, or False if rows are compared. Typed queries tell which."""
    if (text := settings.get("text")) is not None:
        return text is not False and table.find(text)
    if "text_model" not in settings and settings.keys() & {*_DISTANCE, "features"}:
        return False
    unwanted = table.find_all([*as_list(settings.get("ignore")), *as_list(settings.get("id"))])
    name, words = documents.wordiest_column(table, unwanted)
    if name is None or "text_model" in settings:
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


def _open(source: TableLike, settings: Settings) -> tuple[RawTable, bool]:
    """The table, and whether it was made of plain texts."""
    if documents.is_folder(source):
        return documents.read_folder(source), True
    if not settings.keys() & {"text", "vectors"} and documents.is_prose(source):
        return documents.read_lines(source), True
    return open_table(source), False


def _vector_column(table: RawTable, settings: Settings) -> str | None:
    """Unasked, only a column of fractions or of a fixed length, since lists may be of codes."""
    if "vectors" in settings:
        return table.find(settings["vectors"])
    if settings.get("text", False) is not False or settings.keys() & {"features", "text_model"}:
        return None
    types: Any = table.cells.schema
    names = [n for n in table.vectors if types[n] == pl.Array or types[n].inner.is_float()]
    names = [name for name in names if name not in table.find_all(settings.get("ignore"))]
    if len(names) > 1:
        raise InputError(f"{table.source} has vectors in {listing(names)}", see("vectors"))
    return next(iter(names), None)


def _vectors(table: RawTable, column: str, id: str | None, settings: Settings) -> Collection:
    for name in sorted(settings.keys() & {"features", "keep"}):
        alone = f"the vectors of {quote(column)} are compared alone, so "
        raise InputError(alone, Argument(name), " does not apply")
    if settings.get("text"):
        note(Argument("text"), " has no effect beside ", Argument("vectors"))
    note(f"searching the vectors of {quote(column)}", see("vectors", "text"))
    if column not in table.vectors:
        vectors = table.column(column, ColumnType("vector")).values.alias(column)
        table = replace(table, cells=table.cells.with_columns(vectors))
    return _records(table, id, settings | {"features": [column]})


def _documents(
    table: RawTable, column: str, id: str | None, settings: Settings, *, shorten: bool
) -> Collection:
    distances.refuse_for_text(settings, column)
    if "scale" in settings:
        note(Argument("scale", False), " has no effect on a column of documents")
    model = settings.get("text_model")
    vectors = distances.describe_vectors(model)
    note(f"searching {quote(column)} by {vectors}", see("text", "text_model"))
    index = TextIndex(model, n_jobs=settings.get("n_jobs"), verbose="verbose" in settings)
    index.fit(table.texts(column)).set_params(verbose=False)
    cells = _shown(_shortened(table) if shorten else table, [], id, settings)
    return Documents.of(index, cells, column)


def _shortened(folder: RawTable) -> RawTable:
    opening = pl.col("text").str.slice(0, 5 * _OPENING).str.replace_all(r"\s+", " ")
    cells = folder.cells.with_columns(opening.str.strip_chars().str.slice(0, _OPENING))
    return replace(folder, cells=cells)


def _records(table: RawTable, id: str | None, settings: Settings) -> Collection:
    features, ignore, keep = (
        table.find_all(settings.get(n)) for n in ("features", "ignore", "keep")
    )
    if not features:
        ignore += [id] if id is not None and id not in keep else []
        ignore += _labels(table, ignore, keep)
    examples = unlabelled(table, Columns(features=features, ignore=ignore, keep=keep))
    given = {name: settings[name] for name in _DISTANCE if name in settings}
    distance = distances.choose_distance(examples, **given)
    if distance.kind.is_pairwise:
        metric = Argument("metric", settings["metric"])
        raise InputError("a search computes its own distances, so it takes no ", metric)
    encoding, arguments = distance.fit(examples)
    estimator = NearestNeighbors(**arguments, n_jobs=settings.get("n_jobs"))
    estimator.fit(encoding.apply(examples.X))
    names = examples.schema.names
    hidden = names if len(names) > _FEATURES_SHOWN or examples.schema.vectors else []
    cells = _shown(table, hidden, id, settings)
    encoder = None
    if "text_model" in settings:
        encoder = EmbeddingEncoder(settings["text_model"], settings.get("n_jobs"))
    return Records.of(FittedModel(examples.schema, encoding, estimator), cells, encoder)


def _labels(table: RawTable, ignore: list[str], keep: list[str]) -> list[str]:
    """Beside numbers, categories are what the user wants to be told, and not what to compare."""
    schema = choose_features(table, ignore=ignore, keep=keep)
    labels = [name for name in schema.categorical if name not in keep]
    if not labels or schema.categorical == schema.names:
        return []
    compare = Argument("keep", ...), " compares a category too)"
    note(f"showing {listing(labels)} without comparing (", *compare)
    return labels


def _shown(table: RawTable, hidden: list[str], id: str | None, settings: Settings) -> Cells:
    """The columns that the index keeps."""
    ignored = [name for name in table.find_all(settings.get("ignore")) if name != id]
    return Cells.of(_without(table, {*hidden, *ignored} - {id}), id, ignored)


def _without(table: RawTable, names: Container[str | None]) -> RawTable:
    cells = {c.name: c for c in table.cells if c.name not in names and c.dtype != pl.Object}
    codes = [name for name in table.find_all(table.options.categorical) if name in cells]
    return replace(
        table,
        cells=pl.DataFrame(cells),
        options=replace(table.options, categorical=codes),
        has_types=table.has_types and not table.options.missing,
    )
