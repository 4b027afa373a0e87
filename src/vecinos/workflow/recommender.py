"""`TableRecommender`: from a table of ratings to suggestions."""

import os
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Self

import polars as pl

from vecinos.encoding.containers import is_frame
from vecinos.encoding.tokenizers import words_of
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.files import StrPath
from vecinos.runtime.forks import check_polars_works
from vecinos.runtime.notes import collecting, note, warn
from vecinos.runtime.parameters import parameters
from vecinos.similarity.likes import least_like
from vecinos.similarity.recommender import Among, ItemRecommender
from vecinos.storage.estimator import atomic, snapshot
from vecinos.storage.fields import Record
from vecinos.tables import Table, TableLike, open_table
from vecinos.tables.options import as_list
from vecinos.tables.values.columns import read_categories
from vecinos.tables.wording import count, listing, quote
from vecinos.workflow.ratings import read_items, read_ratings, read_titles
from vecinos.workflow.table_estimator import TableEstimator

Entry = dict[str, Any]  # an item's id as text, and its title, score and reasons if it has them


@dataclass(frozen=True)
class Catalogue:
    """A fitted recommender and its items' titles. It takes and gives ids as text."""

    estimator: ItemRecommender
    titles: dict[str, str]

    @cached_property
    def ids(self) -> dict[str, dict[str, Any]]:
        """The estimator's users and items by their text. One fitted in Python may have numbers."""
        known = {"user": self.estimator.users_, "item": self.estimator.items_}
        return {noun: {str(id): id for id in ids.tolist()} for noun, ids in known.items()}

    def with_titles(self, titles: dict[str, str]) -> Self:
        items = self.ids["item"]
        if untitled := [item for item in items if item not in titles]:
            warn(f"no title for {count(len(untitled), 'item')}: {listing(untitled, 5)}")
        return replace(self, titles={item: titles[item] for item in items if item in titles})

    def find(self, noun: str, typed: str) -> str:
        """A user or an item by its id, or an item by its title or some words of it."""
        ids = self.ids[noun]
        if (id := typed) in ids or (id := read_categories(pl.Series([typed]), ())[0]) in ids:
            return id
        # A mistyped id must not be taken for a year in a title, or for a part of another id.
        wanted, is_word = words_of(typed), any(map(str.isalpha, typed))
        items = () if noun != "item" or not wanted else ids if is_word else self.titles
        names = {item: words_of(self.titles.get(item, item)) for item in items}
        found = [item for item, name in names.items() if name == wanted]
        if not found and self.titles and is_word:
            found = [item for item, name in names.items() if {*wanted} <= {*name}]
        if not found:
            known = listing([*ids], 5)
            raise InputError(f"{noun} {quote(typed)} has no ratings; the {noun}s are {known}")
        if len(found) > 1:
            choices = listing([f"{item}: {self.titles.get(item, item)}" for item in found], 5)
            raise InputError(f"{quote(typed)} fits several items, so give an id: {choices}")
        note(f"{quote(typed)} is taken for item {quote(found[0])}")
        return found[0]

    def find_all(self, noun: str, typed: Any) -> list[str]:
        return [self.find(noun, str(each)) for each in as_list(typed)]

    def allowed(self, among: Any) -> Among:
        """The estimator's ids of the items in a list or a table."""
        if among is None:
            return None
        is_table = isinstance(among, str | os.PathLike | Table) or is_frame(among)
        items = read_items(open_table(among)) if is_table else [*map(str, as_list(among))]
        ids, tidy = self.ids["item"], read_categories(pl.Series(items, dtype=pl.String), ())
        spellings = (
            item if item in ids else other for item, other in zip(items, tidy, strict=True)
        )
        known = [ids[item] for item in spellings if item in ids]
        if items and not known:
            have = listing([*ids], 5)
            raise InputError(Argument("among"), f" has no item with ratings; those are {have}")
        return known

    def similar(self, items: list[str], n: int, among: Among) -> list[Entry]:
        if len({*items}) != 1:
            return self.for_likes(items, n, among)
        found = self.estimator.similar_items(self.ids["item"][items[0]], n, among=among)
        return self._entries(*found)

    def for_likes(self, items: list[str], n: int, among: Among) -> list[Entry]:
        liked = [self.ids["item"][item] for item in items]
        return self._entries(*self.estimator.recommend_for(liked, n, among=among))

    def suggested(self, user: str, n: int, among: Among) -> list[Entry]:
        suggestions = self.estimator.explain(self.ids["user"][user], n, among=among)
        return [
            self.entry(item) | {"score": score, "because": self._entries(because, parts)}
            for item, score, because, parts in suggestions
        ]

    def for_all(self, users: list[str] | None, n: int, among: Among) -> pl.DataFrame:
        ids = None if users is None else [self.ids["user"][user] for user in users]
        frame = self.estimator.recommend_all(ids, n, among=among)
        if self.titles:
            titles = pl.col("item").cast(pl.String).replace_strict(self.titles, default=None)
            frame = frame.insert_column(3, titles.alias("title"))
        return frame.cast(pl.Schema(self.types))

    def entry(self, item: Any) -> Entry:
        return {"item": str(item)} | ({"title": self.titles.get(str(item))} if self.titles else {})

    def _entries(self, items: Iterable[Any], scores: Iterable[float]) -> list[Entry]:
        pairs = zip(items, scores, strict=True)
        return [self.entry(item) | {"score": float(score)} for item, score in pairs]

    @cached_property
    def types(self) -> dict[str, Any]:
        """Ids are whole numbers in a frame if all of them are written as such."""
        texts = {noun: pl.Series([*ids], dtype=pl.String) for noun, ids in self.ids.items()}
        whole = {noun: t.cast(pl.Int64, strict=False).cast(pl.String) for noun, t in texts.items()}
        return {noun: pl.Int64 if t.equals(whole[noun]) else pl.String for noun, t in texts.items()}

    def frame(self, entries: list[Entry], *, for_users: bool) -> pl.DataFrame:
        schema = {"user": pl.String, "rank": pl.Int64, "item": pl.String, "title": pl.String}
        frame = pl.DataFrame(entries, schema | {"score": pl.Float64, "because": pl.List(pl.String)})
        user, item = self.types["user"], self.types["item"]
        frame = frame.cast({"user": user, "item": item, "because": pl.List(item)})
        return frame.drop(["title"] * (not self.titles) + ["user", "because"] * (not for_users))

    def ranked(self, entries: list[Entry]) -> pl.DataFrame:
        ranked = [entry | {"rank": rank} for rank, entry in enumerate(entries, 1)]
        return self.frame(ranked, for_users=False)

    def description(self) -> Record:
        return {"titles": [[*pair] for pair in self.titles.items()]}


@parameters
class TableRecommender(TableEstimator, kind="table_recommender"):
    """An `ItemRecommender` on a table of ratings, as `vecinos recommend` builds it.

    An item is given by its id, or by words of its title. Every question takes `among`, the only
    items that may be given: a list of ids, or a table with a column of them.

    Parameters
    ----------
    columns : list of str or int, default=None
        The columns of users, of items and perhaps of ratings, by name or by position from 1. By
        default, those with usual names such as userId, or else the first ones.
    n_neighbors, min_rating, n_jobs, verbose
        As in `ItemRecommender`.

    Attributes
    ----------
    estimator_ : ItemRecommender
        It knows the ids as text.
    notes_ : list of str
        What `fit` read and decided.

    Examples
    --------
    >>> import polars as pl
    >>> from vecinos import TableRecommender
    >>> likes = pl.DataFrame({"user": [1, 1, 2, 2, 3], "item": [10, 20, 10, 20, 10]})
    >>> names = pl.DataFrame({"item": [10, 20], "title": ["tea", "milk"]})
    >>> shop = TableRecommender().fit(likes, titles=names)
    >>> shop.recommend(3).select("item", "title", "because").rows()
    [(20, 'milk', [10])]
    >>> shop.like("milk")["title"].to_list()
    ['tea']
    """

    _: KW_ONLY
    columns: Any = None
    n_neighbors: int = 50
    min_rating: float | str = "auto"
    n_jobs: int | None = None
    verbose: bool = False

    _plain = (ItemRecommender,)

    @classmethod
    def load(cls, path: StrPath, *, titles: TableLike = None) -> Self:
        """Open a file of `vecinos.save` or of the command. `titles` replaces any that it has."""
        model = super().load(path)
        if titles is not None:
            model._content = model._fitted().with_titles(read_titles(open_table(titles)))
        return model

    @atomic
    def fit(self, table: TableLike, *, titles: TableLike = None) -> Self:
        """Learn from a table of ratings. `titles` is a table of items and their titles."""
        settings = self.get_params()
        with collecting() as notes:
            titles = None if titles is None else read_titles(open_table(titles))
            users, items, ratings, are_counts = read_ratings(
                open_table(table), settings.pop("columns")
            )
            if ratings is None and self.min_rating != "auto":
                raise InputError(Argument("min_rating"), " needs a column of ratings")
            if ratings is not None:
                settings["min_rating"] = least_like(ratings, self.min_rating, are_counts)
            estimator = ItemRecommender(**settings).fit(users, items, ratings)
            if ratings is not None and (least := estimator.min_rating_) is not None:
                likes = count(int((ratings >= least).sum()), "like")
                note(f"{likes}: ratings of {least:g} and up", see("min_rating"))
            catalogue = Catalogue(estimator.set_params(verbose=False), {})
            self._content = catalogue if titles is None else catalogue.with_titles(titles)
        self.notes_ = notes
        return self

    @property
    def estimator_(self) -> Any:
        return self._fitted().estimator

    @snapshot
    def recommend(self, users: Any, n: int = 10, *, among: Any = None) -> pl.DataFrame:
        """The n best new items for a user, or for each of a list.

        Returns
        -------
        suggestions : polars.DataFrame
            `user`, `rank` from 1, `item`, any `title`, `score`, and in `because` the user's own
            items that voted for it, the weightiest first.
        """
        catalogue = self._fitted()
        allowed = catalogue.allowed(among)
        entries = [
            entry | {"user": user, "rank": rank, "because": [e["item"] for e in entry["because"]]}
            for user in catalogue.find_all("user", users)
            for rank, entry in enumerate(catalogue.suggested(user, n, allowed), 1)
        ]
        return catalogue.frame(entries, for_users=True)

    @snapshot
    def recommend_all(self, users: Any = None, n: int = 10, *, among: Any = None) -> pl.DataFrame:
        """`recommend` without `because`, and far quicker, for these users or for all."""
        catalogue = self._fitted()
        found = None if users is None else catalogue.find_all("user", users)
        return catalogue.for_all(found, n, catalogue.allowed(among))

    @snapshot
    def recommend_for(self, items: Any, n: int = 10, *, among: Any = None) -> pl.DataFrame:
        """The n best items for a new user who likes these, or with none the most liked.

        The columns are those of `like`.
        """
        catalogue = self._fitted()
        found = catalogue.find_all("item", items)
        return catalogue.ranked(catalogue.for_likes(found, n, catalogue.allowed(among)))

    @snapshot
    def like(self, items: Any, n: int = 10, *, among: Any = None) -> pl.DataFrame:
        """The n items most like this one, or the best for someone who likes all of a list.

        Returns
        -------
        suggestions : polars.DataFrame
            `rank` from 1, `item`, any `title`, and `score`.
        """
        catalogue = self._fitted()
        found = catalogue.find_all("item", items)
        return catalogue.ranked(catalogue.similar(found, n, catalogue.allowed(among)))

    @snapshot
    def evaluate(self, n: int = 10, *, among: Any = None, random_state: Any = 0) -> dict[str, Any]:
        """Held-out hits beside those of the most liked items, as in `ItemRecommender`."""
        catalogue = self._fitted()
        allowed = catalogue.allowed(among)
        return catalogue.estimator.evaluate(n, among=allowed, random_state=random_state)

    def _fitted(self) -> Catalogue:
        check_polars_works()
        catalogue: Catalogue = super()._fitted()
        return catalogue

    @staticmethod
    def _described(estimator: Any, description: Record) -> Catalogue:
        pairs = description["titles"] if description else []
        return Catalogue(estimator, {str(item): str(title) for item, title in pairs})
