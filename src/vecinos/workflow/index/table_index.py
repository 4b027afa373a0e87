"""`TableIndex`: from a table to the documents, vectors or rows most like a query."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import polars as pl

from vecinos.encoding.arguments import check_count
from vecinos.encoding.containers import is_frame
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.files import StrPath, inputs_of, refuse_overwriting
from vecinos.runtime.notes import collecting
from vecinos.runtime.parameters import parameters
from vecinos.runtime.threads import thread_count
from vecinos.search.nearest_neighbors import NearestNeighbors
from vecinos.similarity.text_index import TextIndex
from vecinos.storage.estimator import atomic, snapshot
from vecinos.storage.fields import Record
from vecinos.tables import TableLike
from vecinos.tables.documents import is_folder, origin_of
from vecinos.tables.table import check_room
from vecinos.tables.values.conversion import as_scalars
from vecinos.tables.wording import listing
from vecinos.workflow.evaluation.summary import Summary
from vecinos.workflow.index.building import (
    build_collection,
    read_collection,
    sync_with,
    upsert_into,
)
from vecinos.workflow.index.collection import Collection, Limits, Queries
from vecinos.workflow.index.matches import frame_of_matches, report_matches
from vecinos.workflow.index.options import IndexOptions
from vecinos.workflow.model.options import given
from vecinos.workflow.table_estimator import TableEstimator


@parameters
class TableIndex(IndexOptions, TableEstimator, kind="table_index"):
    """Exact search among a table's documents, vectors or rows, as `vecinos search` does it.

    Columns are given by name, or by position from 1. An index starts empty. Any threads may
    change and search it at once: changes take turns, and a search sees each whole or not at all.

    Parameters
    ----------
    id : str or int, default=None
        The column by which `like`, `upsert` and `remove` know a row. In a folder it is
        `file`. Without one, rows are numbered from 1 and cannot be changed.
    text : str, int or False, default=None
        The column of documents to search. By default it is the one with the most words, if the
        table has one of several words a cell, or has no numbers. False compares rows instead.
    vectors : str or int, default=None
        The column of vectors to search. A table's only one is the default, ahead of its text.
    features, ignore, keep : str, int or list of them, default=None
        For rows: the only columns to compare, and those to compare though they are categories
        or look like ids. A column to `ignore` is neither compared, shown nor kept.
        Categories beside numbers are otherwise only shown.
    metric, p, metric_params, feature_weights, scale
        The distance between rows, as in `TableModel`. By default cosine for vectors, and else
        Euclidean on standardised columns, or HEOM if there are categories or missing values.
    text_model : str or path, default=None
        An embedding model for the documents, as in `TextIndex`. None compares their spelling.
        Beside `vectors`, the model that made them, so that queries can be words.
    hybrid : bool, default=None
        Whether documents also score for the query's own words, as in `TextIndex`. It needs a
        `text_model`, and is then the default for a folder.
    n_jobs : int, default=None
        Threads to use. None means all that the process may use.
    verbose : bool, default=False
        Whether `fit` and `sync` show progress bars.

    Attributes
    ----------
    features_ : list of str
        The columns that are compared.
    n_rows_ : int
    ids_ : list
        The rows' ids, in the order in which they came.
    estimator_ : TextIndex or NearestNeighbors
        A plain estimator of the encoded rows, made anew each time.
    notes_ : list of str
        What `fit`, or the last `sync`, read and decided.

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
    _content = None  # until there are rows

    @classmethod
    def load(cls, path: StrPath, *, id: str | int | None = None) -> Self:
        """Open a file of `vecinos.save` or of the command. `id` gives it another key column."""
        index = super().load(path)
        if id is not None and index.set_params(id=id).n_rows_:
            collection = index._fitted()
            index._content = replace(collection, metadata=collection.metadata.keyed_by(id))
        return index

    @atomic
    def fit(self, table: TableLike) -> Self:
        """Index a table, the documents of a folder, or each line of a .txt file of prose."""
        with collecting() as notes:
            self._content = None if _is_empty(table) else build_collection(table, self._options())
        self.notes_ = notes
        return self

    @atomic
    def upsert(self, table: TableLike) -> Self:
        """Add a table's rows, each in place of any that has its id. If this fails, none is added.

        Rows put into an empty index decide, as in `fit`, which columns are compared, their
        scaling and their types. New words count at once.
        """
        self._check_id("upsert")
        if not self.n_rows_:
            return self.fit(table)
        if not _is_empty(table):
            self._content = upsert_into(self._fitted(), table, self)
        return self

    @atomic
    def sync(self, folder: TableLike) -> Self:
        """Read a folder's new and changed files, and forget those that are gone.

        An empty index is fitted on it. If this fails or is interrupted, nothing changes.
        """
        if not is_folder(folder):
            raise InputError(f"sync needs a folder, and {origin_of(folder)[0]!r} is none")
        if not self.n_rows_:
            return self.fit(folder)
        with collecting() as notes:
            self._content = sync_with(self._fitted(), folder, self._options())
        self.notes_ = notes
        return self

    @atomic
    def remove(self, ids: Any = None, *, where: Any = None) -> Self:
        """Remove the rows with these ids, or those that pass `where`, a filter as in `search`.

        If an id is unknown, none goes.
        """
        self._check_id("remove")
        if (ids is None) == (where is None) or (isinstance(where, Mapping) and not where):
            raise InputError("remove takes either ids or a condition, ", Argument("where", ...))
        if where is not None:
            ids = self._fitted().ids(where) if self.n_rows_ else []
        if len(listed := as_scalars(ids)):
            self._content = self._holding(listed).without(listed)
        return self

    @property
    def n_rows_(self) -> int:
        return len(self._content or ())

    @property
    def ids_(self) -> list[Any]:
        return [] if (content := self._content) is None else content.ids().to_list()

    @property
    def features_(self) -> list[str]:
        return [] if (content := self._content) is None else list(content.features)

    @property
    def estimator_(self) -> TextIndex | NearestNeighbors:
        if not self.n_rows_:
            raise AttributeError("an empty index has no estimator_")
        estimator: TextIndex | NearestNeighbors = self._fitted().compacted().estimator
        return estimator

    @snapshot
    def search(
        self,
        queries: Any,
        n: int = 10,
        *,
        where: Any = None,
        min_score: float | None = None,
        max_distance: float | None = None,
        exclude_self: bool = False,
    ) -> pl.DataFrame:
        """Find the n best matches of each query.

        Parameters
        ----------
        queries : str, list, array, frame, Table or pathlib.Path
            A table, or one query or several. For documents, a query is words, and a .txt file has
            one on each line. Otherwise it is a vector or a row: numbers, a dict, or a string such
            as "5.1,3.5".
        n : int, default=10
            There are fewer matches if fewer rows qualify. A document that scores 0 is none.
        where : dict or polars.Expr, default=None
            Only the rows that pass are ranked. A dict has a value for each of some columns, or a
            list that means any of them. A cell that is a list passes if it holds such a value.
        min_score, max_distance : float, default=None
            The worst match to return: a score for documents, and otherwise a distance.
        exclude_self : bool, default=False
            Whether each row of a table of queries leaves out the row that has its id, and is
            called by that id. With no `id` column, the table must be the one that was indexed.

        Returns
        -------
        matches : polars.DataFrame
            `query` (its words, or its number from 1), `rank` from 1, `score` or `distance`, `row`
            from 1 if there is no `id`, and the row's cells. The vectors are left out, and so are
            features if there are more than 12. Last come a long text's best `passage` and, in a
            folder, its `page` from 1 and the `attachment` that it is in.
        """
        limits = Limits(check_count("n", n), where, min_score, max_distance)
        if self._content is None:
            return self._no_matches()
        return self._matches(self._fitted().read_queries(queries, exclude_self), limits)

    @snapshot
    def like(
        self,
        id: Any,
        n: int = 10,
        *,
        where: Any = None,
        min_score: float | None = None,
        max_distance: float | None = None,
    ) -> pl.DataFrame:
        """Find the n other rows most like one of the index, or like each of a list, as in `search`.

        With no `id` column, give a row's number from 1, as 17 or "row 17", or a cell that only
        one row has. Documents are compared whole, so there is no `passage`.
        """
        limits, ids = Limits(check_count("n", n), where, min_score, max_distance), as_scalars(id)
        return self._matches(self._holding(ids).own_queries(ids)._replace(names=ids), limits)

    @snapshot
    def report(
        self,
        queries: Any = None,
        n: int = 10,
        *,
        like: Any = None,
        where: Any = None,
        min_score: float | None = None,
        max_distance: float | None = None,
        exclude_self: bool = False,
        output: StrPath | None = None,
    ) -> Summary:
        """`search` for `queries`, or else `like`, as `vecinos search` shows it.

        The cells are as they were typed. With `output`, the matches are written to that table.
        Print the result, or call its `to_dict()` for the command's JSON.
        """
        limits = Limits(check_count("n", n), where, min_score, max_distance)
        collection = self._holding(ids := as_scalars([] if like is None else like))
        if like is None:
            asked = collection.read_queries(queries, exclude_self)
        else:
            asked = collection.own_queries(ids)
        if output is not None:
            refuse_overwriting(output, inputs_of(self.notes_))
            check_room(output, collection.expected_matches(asked, limits))
        found = collection.nearest(asked, limits, thread_count(self.n_jobs))
        return report_matches(collection, asked.names, found, output)

    def _options(self) -> IndexOptions:
        return IndexOptions(**given(self))

    def _matches(self, queries: Queries, limits: Limits) -> pl.DataFrame:
        collection = self._fitted()
        found = collection.nearest(queries, limits, thread_count(self.n_jobs))
        return frame_of_matches(collection, queries.names, found)

    def _no_matches(self) -> pl.DataFrame:
        """Only the arguments say what the columns would be."""
        is_text = self.vectors is None and bool(self.text or self.text_model)
        types: dict[str, Any] = {"query": pl.String if is_text else pl.Int64, "rank": pl.Int64}
        types["score" if is_text else "distance"] = pl.Float64
        return pl.DataFrame(schema=types | ({self.id: pl.Null} if isinstance(self.id, str) else {}))

    def _holding(self, ids: pl.Series) -> Collection:
        if self._content is None:
            raise InputError(f"the index is empty, so it has no row {listing(ids.to_list(), 5)}")
        return self._fitted()

    def _check_id(self, method: str) -> None:
        if (self._content.metadata.id if self._content else self.id) is None:
            needs = f"{method} needs an index with a key column: give "
            raise InputError(needs, Argument("id", ...))

    def _fitted(self) -> Collection:
        collection: Collection = super()._fitted()
        return collection

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def _write_state(self) -> Record:
        if not self.n_rows_:
            return {}
        whole = vars(self) | {"_content": self._fitted().compacted()}
        return TableEstimator._write_state(self._with_attributes(whole))

    def _read_state(self, record: Record) -> None:
        self._content, self.notes_ = None, []
        if record:
            super()._read_state(record)


def _is_empty(table: TableLike) -> bool:
    return is_frame(table) and not len(table)
