"""What a `TableIndex` searches: a corpus, and the cells that show each of its rows to the user."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from copy import copy
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from vecinos.encoding.arguments import check_flag
from vecinos.encoding.containers import is_frame
from vecinos.runtime.arrays import Bools, Floats, Ints
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.notes import note
from vecinos.search.corpus import Corpus
from vecinos.similarity.text_corpus import TextCorpus
from vecinos.storage.fields import Record
from vecinos.tables import RawTable, Table
from vecinos.tables.values.conversion import as_scalars
from vecinos.tables.wording import count, quote
from vecinos.workflow.index.filters import passing
from vecinos.workflow.index.metadata import ABSENT, Metadata, read_ids
from vecinos.workflow.index.saving import write_metadata

Names = Sequence[Any] | pl.Series  # what to call each query
Found = tuple[Ints, Floats, Ints | None]  # each query's rows, their measures and any passages


class Queries(NamedTuple):
    names: Names
    rows: Any  # as the collection's `_search` takes them; None for the `own` rows
    own: Ints | None = None  # for each, a position that it must not find


class Limits(NamedTuple):
    """Which matches to return."""

    n: int
    where: Any = None
    min_score: float | None = None
    max_distance: float | None = None


class Matches(NamedTuple):
    """For each match: its query's position, its rank from 1, its row's position and its measure."""

    queries: Ints
    ranks: Ints
    rows: Ints
    measures: Floats
    passages: Ints | None = None  # of documents: the best of each


@dataclass(frozen=True)
class Collection(ABC):
    """A change makes a new collection, which shares with the old one all that it leaves alone."""

    measure: ClassVar[str] = "distance"
    corpus: Corpus | TextCorpus
    metadata: Metadata

    def __len__(self) -> int:
        return self.corpus.n_visible

    @property
    @abstractmethod
    def features(self) -> list[str]:
        """The columns that are compared."""

    @property
    @abstractmethod
    def estimator(self) -> Any:
        """The plain estimator that a file holds. No row may be hidden."""

    @abstractmethod
    def _open(self, source: Any) -> RawTable:
        """A table of queries."""

    @abstractmethod
    def _encode(self, queries: Any) -> tuple[Names, Any]:
        """The names and the rows of a `RawTable` of queries, or of queries that are no table."""

    @abstractmethod
    def _with_rows(self, table: RawTable) -> Self:
        """With a corpus of its own, which has these rows too."""

    @abstractmethod
    def _search(self, queries: Queries, n: int, where: Bools | None, threads: int) -> Found:
        """The n best rows for each query. What is no match has an infinite measure."""

    def _is_table(self, queries: Any) -> bool:
        return isinstance(queries, os.PathLike | Table) or is_frame(queries)

    def places_of(self, found: Matches) -> pl.DataFrame:
        """The columns that say where in its row each match is."""
        return pl.DataFrame()

    def read_queries(self, queries: Any, exclude_self: bool) -> Queries:
        table, id = self._open(queries) if self._is_table(queries) else None, self.metadata.id
        names, rows = self._encode(queries if table is None else table)
        if not check_flag("exclude_self", exclude_self):
            return Queries(names, rows)
        if table is not None and id is not None and table.match(id):
            ids = read_ids(table, id)
            return Queries(ids, rows, self._positions(ids))
        if table is None or id is not None or len(table) != len(self):
            needs = "the index's own rows" if id is None else f"the column {quote(id)}"
            raise InputError(Argument("exclude_self"), f" needs a table of queries with {needs}")
        return Queries(names, rows, np.arange(len(self)))

    def own_queries(self, ids: pl.Series) -> Queries:
        """Some rows of the collection, each of which is not to find itself."""
        if not len(ids):
            raise InputError("there is no row to search for")
        if self.metadata.id is not None:
            return Queries([*map(str, ids)], None, self.find(ids))
        positions, names = zip(*(self._locate(str(id)) for id in ids), strict=True)
        return Queries(names, None, np.array(positions, np.int64))

    def nearest(self, queries: Queries, limits: Limits, threads: int) -> Matches:
        self._check(limits)
        where = None if limits.where is None else self._passing(limits.where)
        if not (len(queries.names) and len(self)):
            none = np.empty(0, np.int64)
            return Matches(none, none, none, np.empty(0))
        if (own := queries.own) is not None:
            queries = queries._replace(own=np.where(own == ABSENT, len(self.corpus), own))
        rows, measures, passages = self._search(queries, min(limits.n, len(self)), where, threads)
        passes = np.isfinite(measures)
        if limits.min_score is not None:
            passes &= measures >= limits.min_score
        if limits.max_distance is not None:
            passes &= measures <= limits.max_distance
        asked, ranks = np.nonzero(passes)
        passages = None if passages is None else passages[passes]
        return Matches(asked, ranks + 1, rows[passes], measures[passes], passages)

    def expected_matches(self, queries: Queries, limits: Limits) -> int:
        """How many `nearest` finds where no threshold cuts them short, and else 0."""
        if limits.min_score is not None or limits.max_distance is not None:
            return 0
        rows = len(self if limits.where is None else self.ids(limits.where))
        return len(queries.names) * min(limits.n, rows - (queries.own is not None))

    def _check(self, limits: Limits) -> None:
        own, other = "max_distance", "min_score"
        if self.measure == "score":
            own, other = other, own
        if getattr(limits, other) is not None:
            has = f"these matches have a {self.measure}, so give "
            raise InputError(has, Argument(own, ...), " and not ", Argument(other))
        if not isinstance(value := getattr(limits, own), Real | None) or value != value:
            raise InputError(Argument(own), f" takes a number, not {value!r}")

    def upserted(self, table: RawTable, hidden: Container[str | None]) -> Self:
        """With these rows in place of any that have their ids. No `hidden` column is kept."""
        metadata, start = self.metadata.extended(table, hidden), len(self.corpus)
        added = metadata.take(np.arange(start, start + len(table)))
        old = self._positions(added.get_column(str(metadata.id)))
        longer = replace(self, metadata=metadata)._with_rows(table)
        longer.corpus.hide(old[old != ABSENT])
        return longer._tidied(len(table))

    def without(self, ids: Any) -> Self:
        corpus, positions = copy(self.corpus), self.find(ids)
        corpus.hide(np.unique(positions))
        return replace(self, corpus=corpus)._tidied(len(positions))

    def _tidied(self, n_changed: int) -> Self:
        """The end of a change, whose corpus nothing shares yet."""
        return self.compacted() if self.corpus.is_worth_compacting() else self

    def compacted(self) -> Self:
        """The same, without the rows that were removed or replaced."""
        if len(self) == len(self.corpus) and not self.corpus.is_worth_compacting():
            return self
        metadata = self.metadata.only(self.corpus.visible())
        return replace(self, corpus=self.corpus.compacted(), metadata=metadata)

    def ids(self, where: Any = None) -> pl.Series:
        """Those of all rows, or of the rows that pass a filter. With no key column, the numbers."""
        rows = self.corpus.visible()
        rows = rows if where is None else rows[self._passing(where)[rows]]
        if self.metadata.id is None:
            return pl.Series(rows + 1)
        return self.metadata.frame().get_column(self.metadata.id).gather(rows)

    def _passing(self, where: Any) -> Bools:
        return passing(self.metadata, where, self.corpus.is_hidden)

    def find(self, ids: Any) -> Ints:
        """The positions of the rows with these ids."""
        positions = self._positions(ids := as_scalars(ids))
        for at in np.flatnonzero(positions == ABSENT).tolist():
            raise InputError(f"no row has {quote(ids[at])} in {quote(self.metadata.id)}")
        return positions

    def _positions(self, ids: pl.Series) -> Ints:
        positions = self.metadata.find(ids)
        return np.where(self.corpus.is_hidden(positions.clip(0)), ABSENT, positions)

    def _locate(self, like: str) -> tuple[int, str]:
        """With no key column, a row is found by its number from 1, or a cell that it alone has."""
        numbered = re.fullmatch(r"(row )?([0-9]{1,18})", like)
        holders = self._holders(like, only_keys=numbered is not None)
        if numbered and 1 <= (number := int(numbered[2])) <= len(self):
            for row, name in holders.items():
                if row + 1 != number:
                    raise InputError(
                        f"{like} is a row's number, and also the {quote(name)} of row {row + 1:,}; "
                        f"give 'row {number}' for the one, or ",
                        Argument("id", name),
                        " for the other",
                    )
            return number - 1, f"row {number}"
        if len(holders) != 1:
            raise InputError(
                f"give a row's number from 1 to {len(self):,}, or a cell that one row has, such as "
                f"an id or a file's name; {count(len(holders), 'row')} have {quote(like)}",
                see("id"),
            )
        row, name = holders.popitem()
        note(f"{quote(like)} is taken for the {quote(name)} of row {row + 1:,}", see("id"))
        return row, like

    def _holders(self, cell: str, only_keys: bool) -> dict[int, str]:
        """The rows that have this cell, each with the column."""
        holders: dict[int, str] = {}
        table = self.metadata.table
        for name in reversed(table.plain_names):
            if not (only_keys and name in self.features):
                cells = table.texts(name)
                rows = (cells == cell).arg_true()
                if len(rows) and not (only_keys and cells.is_duplicated().any()):
                    holders |= dict.fromkeys(rows, name)
        return holders

    def description(self) -> Record:
        return write_metadata(self.metadata)
