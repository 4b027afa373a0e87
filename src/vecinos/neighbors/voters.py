"""Training rows, their targets and a rule: all that predicting and scoring need."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vecinos.metrics.base import Rows
from vecinos.neighbors.finding import Batch, NearestRows, NearestRowsByClass, without_own_rows
from vecinos.neighbors.poll import Lists
from vecinos.neighbors.rule import Rule
from vecinos.neighbors.targets import Labels, Targets
from vecinos.neighbors.vote import TOLERANCE
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.progress import progress
from vecinos.search.corpus import Corpus
from vecinos.search.heap import Skip
from vecinos.search.index import NO_SKIP

_SLOTS_AT_ONCE = 1 << 21
_PROGRESS_STEPS = 50
_FEWEST_QUERIES_A_STEP = 1024


class Voters(NamedTuple):
    corpus: Corpus
    targets: Targets
    rule: Rule
    threads: int = 1
    verbose: bool = False

    def lists(self, queries: Rows, skip: Skip, k: int) -> Iterator[Batch]:
        """Every query's list, in batches of bounded memory that follow no order."""
        finder: NearestRows | NearestRowsByClass
        if self.rule.name == "class_mean_distance" and isinstance(self.targets, Labels):
            finder = NearestRowsByClass(self.corpus, self.targets.codes(), k, self.threads)
        else:
            finder = NearestRows(self.corpus.index, k, self.rule.include_ties, self.threads)

        total = queries.shape[0]
        step = max(1, _SLOTS_AT_ONCE // (finder.width * self.targets.n_outputs))
        if self.verbose:
            step = min(step, max(_FEWEST_QUERIES_A_STEP, total // _PROGRESS_STEPS))
        with progress("Searching", total, self.verbose) as advance:
            for start in range(0, total, step):
                part = slice(start, start + step)
                batch = queries if total <= step else queries[part]
                for places, lists in finder.lists(batch, skip.of(part)):
                    yield start + places, lists
                    advance(len(places))

    def errors(self, sizes: Ints, skip: Skip, rows: Ints | None = None) -> Floats:
        """For each ascending k, the error on the training rows, or on some, under a `skip`."""
        queries = self.corpus.rows if rows is None else self.corpus.rows[rows]
        rows = np.arange(len(self.corpus)) if rows is None else rows
        total = np.zeros(len(sizes))
        for places, lists in self.lists(queries, skip.of(rows), sizes[-1]):
            total += self._total_losses(rows[places], lists, sizes)
        return total / float(self.targets.row_weights(rows).sum())

    def leave_one_out_errors(self, sizes: Ints, rows: Ints | None = None) -> Floats:
        return self.errors(sizes, Skip(np.arange(len(self.corpus))), rows)

    def both_errors(self, sizes: Ints) -> tuple[Floats, Floats]:
        """The errors with each row left out of its own vote, and with it, from one search."""
        n_rows = len(self.corpus)
        left_out, included = np.zeros((2, len(sizes)))
        for rows, lists in self.lists(self.corpus.rows, NO_SKIP, sizes[-1] + 1):
            left_out += self._total_losses(rows, without_own_rows(lists, rows, n_rows), sizes)
            included += self._total_losses(rows, lists, sizes)
        weight = self.targets.row_weights(np.arange(n_rows)).sum()
        return left_out / weight, included / weight

    def _total_losses(self, rows: Ints, lists: Lists, sizes: Ints) -> Floats:
        losses = self.targets.losses(rows, lists, self.rule, sizes, self.threads)
        return np.asarray(np.einsum("r,rk->k", self.targets.row_weights(rows), losses))


def best_k(sizes: Ints, errors: Floats) -> int:
    """The smallest k with the lowest error."""
    return int(sizes[errors <= errors.min() * (1 + TOLERANCE)].min())


def hide_weightless(corpus: Corpus, targets: Targets, rows: Ints) -> None:
    """Keep those of these rows that weigh nothing from being anyone's neighbour."""
    weightless = rows[targets.row_weights(rows) == 0]
    if len(weightless):
        corpus.hide(weightless)
