"""`TableIndex`: from a table to the documents or rows most like a query."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import polars as pl

from vecinos.encoding.arguments import check_count
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import collecting, note
from vecinos.search.nearest_neighbors import NearestNeighbors
from vecinos.similarity.text_index import TextIndex
from vecinos.storage.estimator import atomic, snapshot
from vecinos.tables import RawTable, ReadOptions, TableLike, choose_features, documents, open_table
from vecinos.tables.columns import is_plain
from vecinos.tables.options import as_list
from vecinos.tables.wording import listing, quote, unique_names
from vecinos.workflow import distances
from vecinos.workflow.collection import (
    Collection,
    Documents,
    Found,
    Names,
    Records,
    read_collection,
    read_ids,
    split_values,
)
from vecinos.workflow.examples import Columns, unlabelled
from vecinos.workflow.fitted import FittedModel
from vecinos.workflow.saved import TableEstimator
from vecinos.workflow.settings import given_arguments

_DISTANCE = ("metric", "p", "metric_params", "feature_weights", "scale")
_OPENING = 200  # characters that show a file
_FEATURES_SHOWN = 12
_WORDS_IN_A_TEXT = 3  # with fewer to a cell, a column holds names


class TableIndex(TableEstimator, kind="table_index"):
    """Exact search among a table's documents or rows, as `vecinos search` does it.

    Columns are given by name, or by position from 1.

    Parameters
    ----------
    id : str or int, default=None
        The column by which `like` finds a row. Without one, rows are numbered from 1.
    text : str, int or False, default=None
        The column of documents to search. By default it is the one with the most words, if the
        table has one of several words a cell, or has no numbers. False compares rows instead.
    features, ignore, keep : str, int or list of them, default=None
        For rows: the only columns to compare, those to leave out, and those to compare though they
        are categories or look like ids. Categories beside numbers are otherwise only shown.
    metric, p, metric_params, feature_weights, scale
        The distance between rows, as in `TableModel`. By default Euclidean, on standardised
        columns, or HEOM if there are categories or missing values.
    text_model : str or path, default=None
        An embedding model for the documents, as in `TextIndex`. None compares their spelling.
    n_jobs : int, default=None
        Threads to use. None means all that the process may use.
    verbose : bool, default=False
        Whether `fit` shows progress bars.

    Attributes
    ----------
    features_ : list of str
        The columns that are compared.
    notes_ : list of str
        What `fit` read and decided.

    Examples
    --------
    >>> import polars as pl
    >>> from vecinos import TableIndex
    >>> faq = pl.DataFrame(
    ...     {"code": [7, 8, 9], "question": ["I lost my card", "Change the PIN", "A stolen card"]}
    ... )
    >>> index = TableIndex(id="code", text="question").fit(faq)
    >>> found = index.search(["lost cards", "new pin"], n=1)
    >>> found.columns
    ['query', 'rank', 'score', 'code', 'question']
    >>> found["code"].to_list()
    [7, 8]
    >>> index.like(7, n=1)["question"].to_list()
    ['A stolen card']
    """

    _plain = TextIndex, NearestNeighbors
    _described = staticmethod(read_collection)

    def __init__(
        self,
        *,
        id: str | int | None = None,
        text: str | int | None = None,
        features: Any = None,
        ignore: Any = None,
        keep: Any = None,
        metric: Any = None,
        p: float | None = None,
        metric_params: dict[str, Any] | None = None,
        feature_weights: Any = None,
        scale: bool = True,
        text_model: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.id = id
        self.text = text
        self.features = features
        self.ignore = ignore
        self.keep = keep
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.feature_weights = feature_weights
        self.scale = scale
        self.text_model = text_model
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(self, table: TableLike) -> Self:
        """Index a table, each text file of a folder, or each line of a .txt file of prose."""
        with collecting() as notes:
            self._content, self.notes_ = _build(table, given_arguments(self)), notes
        return self

    @property
    def features_(self) -> list[str]:
        return list(self._fitted().features)

    @snapshot
    def search(self, queries: Any, n: int = 10) -> pl.DataFrame:
        """Find the n best matches of each query.

        Parameters
        ----------
        queries : str, list, frame, Table or pathlib.Path
            For documents: words, several such queries, or a table or .txt file of them. For rows:
            a table, or one or more rows, each a dict, a list or a string such as "5.1,3.5".
        n : int, default=10
            There are fewer matches if there are fewer rows. A document that scores 0 is none.

        Returns
        -------
        matches : polars.DataFrame
            `query` (its words, or its number from 1), `rank` from 1, `score` or `distance`, `row`
            from 1 if there is no `id`, and the row's cells as `read_table` gives them. Features
            are left out if there are more than 12.
        """
        collection = self._fitted()
        return _frame(collection, *collection.search(queries, check_count("n", n)))

    @snapshot
    def like(self, id: Any, n: int = 10) -> pl.DataFrame:
        """Find the n other rows most like one of the index, or like each of a list, as in `search`.

        With no `id` column, give a row's number from 1, or a cell that only one row has.
        """
        collection, ids = self._fitted(), as_list(id)
        positions = [collection.locate(str(one))[0] for one in ids]
        ids = [one if isinstance(one, Integral) else str(one) for one in ids]
        return _frame(collection, ids, like_rows(collection, positions, check_count("n", n)))


def like_rows(collection: Collection, positions: Sequence[int], n: int) -> Found:
    if not positions:
        raise InputError("there is no row to search for")
    ids, measures = zip(*(collection.like(position, n) for position in positions), strict=True)
    return np.concatenate(ids), np.concatenate(measures)


def list_matches(collection: Collection, found: Found) -> pl.DataFrame:
    """For each match: its query's position, its rank, its row's position and its measure."""
    asked, ranks = np.nonzero(~np.isnan(found[1]))
    positions, measures = (values[asked, ranks] for values in found)
    columns = {"query": asked, "rank": ranks + 1, "row": positions.astype(np.int64)}
    return pl.DataFrame(columns | {collection.measure: measures})


def with_cells(matches: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
    """The two side by side. A column of the user's that is called rank becomes rank_2."""
    names = unique_names([*matches.columns, *cells.columns])
    return pl.DataFrame(dict(zip(names, [*matches, *cells], strict=True)))


def _frame(collection: Collection, queries: Names, found: Found) -> pl.DataFrame:
    matches = list_matches(collection, found)
    cells = collection.frame[matches["row"]] if collection.frame.width else pl.DataFrame()
    query = pl.Series(queries, strict=False).gather(matches["query"])
    row = {"row": matches["row"] + 1} if collection.id is None else {}
    return with_cells(matches.drop("row").with_columns(query=query, **row), cells)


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
    values = [value for query in queries for value in split_values(query)]
    is_numeric = all(re.fullmatch(r"[-+\d.,eE?]*", value) for value in values)
    is_row = is_numeric if queries else words < _WORDS_IN_A_TEXT
    others = (n for n, dtype in table.cells.schema.items() if n != name and is_plain(dtype))
    has_numbers = any(table.texts(n).str.contains(r"^\W*\d").any() for n in others)
    return False if is_row and has_numbers else name


def _build(source: TableLike, settings: dict[str, Any]) -> Collection:
    if is_folder := documents.is_folder(source):
        table, settings = documents.read_folder(source), {"text": "text"} | settings
    elif "text" not in settings and documents.is_prose(source):
        table, settings = documents.read_lines(source), {"text": "text"} | settings
    else:
        table = open_table(source)
    id = table.find(settings["id"]) if "id" in settings else None
    if id is not None:
        read_ids(table, id)
    if column := text_column(table, settings):
        return _documents(table, column, id, settings, shorten=is_folder)
    if "text_model" in settings:
        raise InputError(f"{table.source} has no column of text to embed", see("text"))
    return _records(table, id, settings)


def _documents(
    table: RawTable, column: str, id: str | None, settings: dict[str, Any], *, shorten: bool
) -> Collection:
    distances.refuse_for_text(settings, column)
    if "scale" in settings:
        note(Argument("scale", False), " has no effect on a column of documents")
    model = settings.get("text_model")
    vectors = distances.describe_vectors(model)
    note(f"searching {quote(column)} by {vectors}", see("text", "text_model"))
    index = TextIndex(model, n_jobs=settings.get("n_jobs"), verbose="verbose" in settings)
    index.fit(table.texts(column)).set_params(verbose=False)
    if shorten:
        opening = pl.col("text").str.slice(0, 5 * _OPENING).str.replace_all(r"\s+", " ")
        cells = table.cells.with_columns(opening.str.strip_chars().str.slice(0, _OPENING))
        table = replace(table, cells=cells)
    return Documents(index, _shown(table, table.find_all(settings.get("ignore")), id), id, column)


def _records(table: RawTable, id: str | None, settings: dict[str, Any]) -> Collection:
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
    shown = _shown(table, names if len(names) > _FEATURES_SHOWN else [], id)
    model = FittedModel(examples.schema, encoding, estimator, table.lines)
    return Records(estimator, shown, id, model)


def _labels(table: RawTable, ignore: list[str], keep: list[str]) -> list[str]:
    """Beside numbers, categories are what the user wants to be told, and not what to compare."""
    schema = choose_features(table, ignore=ignore, keep=keep)
    labels = [name for name in schema.categorical if name not in keep]
    if not labels or schema.categorical == schema.names:
        return []
    compare = Argument("keep", ...), " compares a category too)"
    note(f"showing {listing(labels)} without comparing (", *compare)
    return labels


def _shown(table: RawTable, hidden: list[str], id: str | None) -> RawTable:
    """The columns that the index keeps, with the options that their cells need."""
    unwanted = {*hidden} - {id}
    cells = {c.name: c for c in table.cells if c.name not in unwanted and c.dtype != pl.Object}
    given = table.options
    codes = [name for name in table.find_all(given.categorical) if name in cells]
    options = ReadOptions(
        decimal=given.decimal, missing=given.missing, categorical=codes, date_order=given.date_order
    )
    return RawTable(pl.DataFrame(cells), "the index", table.dialect, options)
