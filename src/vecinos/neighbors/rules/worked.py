"""A vote worked out as by hand: each voter's weight by its formula, and the totals."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from vecinos.neighbors.neighborhoods import Neighborhoods, Search
from vecinos.neighbors.rules.election import ClassStatistics, Election, Voting
from vecinos.neighbors.rules.tally import Tally
from vecinos.neighbors.rules.weights import weigh
from vecinos.runtime.arrays import Array, Bools, Floats, Ints
from vecinos.runtime.forks import check_polars_works
from vecinos.runtime.series import as_series

if TYPE_CHECKING:
    import polars as pl

MOST_VOTERS = 5_000_000  # of all the queries together

Columns = dict[str, Array]  # one of them is "query"
Tables = tuple[Columns, Columns]  # the voters and the totals
Work = Callable[[Neighborhoods, int], Tables]  # those of each query's k nearest rows


class WorkedVotes:
    """The tables of a search, and which of its queries to show. A pickle holds them worked out."""

    def __init__(self, tables: Callable[[], Tables], queries: Any) -> None:
        self.tables, self.queries = tables, queries

    def __getitem__(self, queries: Any) -> "WorkedVotes":
        return WorkedVotes(self.tables, self.queries[queries])

    def __getstate__(self) -> dict[str, Any]:
        voters, totals = self.tables()
        return {"voters": voters, "totals": totals, "queries": self.queries}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.tables, self.queries = lambda: (state["voters"], state["totals"]), state["queries"]

    def frame(self, columns: Columns) -> "pl.DataFrame":
        """The rows of the queries that are shown, with those numbered afresh."""
        import polars as pl

        check_polars_works()
        shown = pl.DataFrame({"place": np.ravel(self.queries)}).with_row_index("query")
        rows = pl.DataFrame([*map(as_series, columns, columns.values())]).rename({"query": "place"})
        joined = shown.join(rows, "place", maintain_order="left_right")
        return joined.drop("place").cast({"query": pl.Int64})


def deferred(tables: Callable[[], Tables], n_queries: int, n_slots: int) -> WorkedVotes | None:
    """Tables that are worked out once, when first shown. None if they would be past the limit."""
    if n_queries * n_slots > MOST_VOTERS:
        return None
    return WorkedVotes(cache(tables), np.arange(n_queries))


def work_out(
    search: Search, work: Work, n_spare: int = 0, ids: Callable[[Ints], Ints] = np.asarray
) -> Tables:
    """The search lists `n_spare` rows beyond the k-th, and so all that tie with it."""
    parts = []
    for places, found in search.in_parts():
        listed = found.of(slice(None), found.k)._replace(counts=None)
        with np.errstate(all="ignore"):  # unscaled, a weight or a score may well be infinite
            tables = work(listed, found.k - n_spare)
        parts.append([table | {"query": places[table["query"]]} for table in tables])
    voters, totals = (
        {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
        for tables in zip(*parts, strict=True)
    )
    return voters | {"row": ids(voters["row"])}, totals


def list_voters(
    rows: Array, distances: Floats, labels: Array, weights: Floats, is_voter: Bools
) -> Columns:
    slots = queries, ranks = np.nonzero(is_voter)
    return {
        "query": queries,
        "rank": ranks + 1,
        "row": rows[slots],
        "distance": distances[slots],
        "label": labels[slots],
        "weight": weights[slots],
    }


def work_election(
    voting: Voting, statistics: ClassStatistics, classes: Array, found: Neighborhoods, k: int
) -> Tables:
    election, rule = Election(found, voting, statistics, k=k), voting.rule
    votes = weigh(found, voting.weights, k, voting.include_ties, scaled=False)
    tally = Tally(votes, election.tally.labels, len(classes))
    class_weights = tally.by_column(np.ldexp(statistics.weights, statistics.weight_exponent))
    tied = election.leading & (election.leading.sum(axis=1, keepdims=True) > 1)
    tied &= election.answered[:, None]
    totals = {
        "label": classes[tally.classes],
        "votes": tally.counts().astype(np.int64),
        "weight": tally.weights(),
        "mean_distance": tally.mean_distances(
            votes.counts if rule.takes_weights else votes.weights
        ),
        "score": (rule.unscaled_score or rule.score)(tally) * class_weights,
        "share": election.shares(),
        "tied": tied,
        "tie_break": np.where(tied, voting.tie_break.cost(tally, statistics.sizes), np.nan),
        "winner": tally.classes == election.winners[:, None],
    }
    cells = np.nonzero(totals["votes"])
    totals = {name: np.broadcast_to(its, tied.shape)[cells] for name, its in totals.items()}
    labels = classes[tally.labels]
    voters = list_voters(found.rows, found.distances, labels, votes.weights, votes.counts)
    return voters, {"query": cells[0]} | totals


def work_mean(voting: Voting, outputs: Any, found: Neighborhoods, k: int) -> Tables:
    """`outputs` indexes the last axis of the targets."""
    votes = weigh(found, voting.weights, k, voting.include_ties, scaled=False)
    totals = {
        "query": np.arange(len(found.rows)),
        "votes": votes.counts.sum(axis=1),
        "weight": votes.weights.sum(axis=1),
        "weighted_sum": np.einsum("qs,qso->qo", votes.weights, found.targets)[outputs],
    }
    labels = found.targets[outputs]
    return list_voters(found.rows, found.distances, labels, votes.weights, votes.counts), totals
