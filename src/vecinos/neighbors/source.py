"""From a corpus and its targets to the neighbourhoods that a rule needs, a batch at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vecinos.metrics.base import Rows
from vecinos.metrics.dense import DenseMetric
from vecinos.neighbors.neighborhoods import SLOTS_AT_ONCE, Batch, Neighborhoods
from vecinos.neighbors.rules.election import Voting
from vecinos.neighbors.targets import Targets
from vecinos.neighbors.tie_groups import TieGroups, distinct, row_keys, tie_totals, with_tie_groups
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.progress import batches
from vecinos.search.choice import build_index
from vecinos.search.corpus import Corpus
from vecinos.search.heap import NO_ROW, Skip
from vecinos.search.index import Index, Neighbors


class ClassIndexes:
    """Finds the k nearest rows of every class, as one list for each query."""

    def __init__(self, corpus: Corpus, labels: Ints, k: int) -> None:
        visible, rows = corpus.visible(), corpus.rows
        sizes = np.bincount(labels[visible])
        by_class = visible[np.argsort(labels[visible], kind="stable")]
        is_small = sizes[labels[by_class]] <= k
        # Every row of a small class is listed, so one search serves all such classes.
        large = np.split(by_class[~is_small], np.cumsum(sizes[sizes > k])[:-1])
        parts = [*((members, k) for members in large), (by_class[is_small], is_small.sum())]
        self._searches = [
            (members, int(count), build_index(corpus.metric, rows[members], corpus.algorithm))
            for members, count in parts
            if len(members)
        ]
        self.width = int(np.minimum(sizes, k).sum())

    def nearest(self, queries: Rows, skip: Skip, threads: int) -> Neighbors:
        all_distances, all_rows = [], []
        for members, count, index in self._searches:
            own = Skip(skip.query_tags, skip.row_tags[members] if len(skip.row_tags) else members)
            distances, rows = index.nearest(queries, count, threads=threads, skip=own)
            all_distances.append(distances)
            all_rows.append(np.where(rows == NO_ROW, NO_ROW, members.take(rows, mode="clip")))
        distances, rows = np.hstack(all_distances), np.hstack(all_rows)
        order = np.arange(len(rows))[:, None], np.lexsort((rows, distances))
        return Neighbors(distances[order], rows[order])


class NeighborSource(NamedTuple):
    corpus: Corpus
    targets: Targets
    voting: Voting
    class_indexes: dict[int, ClassIndexes]  # a cache for this corpus, by k
    threads: int = 1
    verbose: bool = False

    def leaving_out(self, groups: Ints | None = None) -> tuple["NeighborSource", Rows, Skip]:
        """The training rows as queries, each as though it, or its group, had not been fitted."""
        corpus, queries, skip = self.corpus.leaving_out(groups)
        source = self if corpus is self.corpus else self._replace(corpus=corpus, class_indexes={})
        return source, queries, skip

    def neighborhoods(self, queries: Rows, skip: Skip, k: int) -> Iterator[Batch]:
        """Each query is in exactly one batch, but batches follow no order."""
        by_class = self._class_indexes(k) if self.voting.rule.is_per_class else None
        total, width = queries.shape[0], by_class.width if by_class else k
        step = max(1, SLOTS_AT_ONCE // (width * self.targets.n_outputs))
        index, sought, ties = self.corpus.index, queries, self.voting.include_ties
        if not by_class:
            index, sought = index.for_search(
                queries, k + ties, threads=self.threads, skip=skip, verbose=self.verbose
            )
        for part in batches(total, step, self.verbose):
            places = np.arange(part.start, part.stop)
            batch, own = (sought, skip) if len(places) == total else (sought[part], skip.of(part))
            if by_class:
                yield places, self.targets.gather(by_class.nearest(batch, own, self.threads))
                continue
            found = self.targets.gather(self._nearest(index, batch, own, k + ties))
            if ties:
                for served, tied in self._with_ties(found, queries[part], own, k):
                    yield places[served], tied
            else:
                yield places, found

    def _class_indexes(self, k: int) -> ClassIndexes:
        if (indexes := self.class_indexes.get(k)) is None:
            self.class_indexes.clear()
            indexes = ClassIndexes(self.corpus, self.targets.values[:, 0], k)
            self.class_indexes[k] = indexes
        return indexes

    def _nearest(self, index: Index, queries: Rows, skip: Skip, k: int) -> Neighbors:
        """`Index.nearest`, searching once for identical queries where each search is dear."""
        threads = self.threads
        if not (isinstance(index.metric, DenseMetric) or len(skip.row_tags)):
            firsts, search_of = distinct(row_keys(queries))
            if len(firsts) < len(search_of):
                leaves_one_out = len(skip.query_tags) > 0
                found = index.nearest(queries[firsts], k + leaves_one_out, threads=threads)
                each = Neighbors(found.distances[search_of], found.rows[search_of])
                return without_own_rows(*each, skip.query_tags) if leaves_one_out else each
        return index.nearest(queries, k, threads=threads, skip=skip)

    def _with_ties(
        self, found: Neighborhoods, queries: Rows, skip: Skip, k: int
    ) -> Iterator[Batch]:
        def groups_of(tied: Ints) -> Iterator[tuple[Ints, TieGroups]]:
            grouping, targets = self.targets.grouping()
            for served, totals in tie_totals(
                self.corpus.index,
                queries[tied],
                found.distances[tied, k],
                skip.of(tied),
                lambda rows: grouping.totals(targets[rows], self.targets.weights_of(rows)),
                self.threads,
            ):
                yield served, grouping.groups(totals)

        return with_tie_groups(found, groups_of)


def without_own_rows(distances: Floats, rows: Ints, own_rows: Ints) -> Neighbors:
    """Shorten each training row's list by its own slot or, if it is not listed, by the last."""
    kept = rows != own_rows[:, None]
    kept[kept.all(axis=1), -1] = False
    return Neighbors(distances[kept].reshape(len(rows), -1), rows[kept].reshape(len(rows), -1))


def hide_weightless(corpus: Corpus, targets: Targets, rows: Ints) -> None:
    """Keep those of these rows that weigh nothing from being anyone's neighbour."""
    corpus.hide(rows[targets.costs(rows) == 0])
