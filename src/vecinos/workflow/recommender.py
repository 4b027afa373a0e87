"""`TableRecommender`: from a table of ratings to suggestions."""

import os
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import polars as pl

from vecinos.encoding.arguments import as_list
from vecinos.encoding.containers import is_frame
from vecinos.encoding.tokenizers import words_of
from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.files import StrPath
from vecinos.runtime.notes import collecting, note, warn
from vecinos.runtime.parameters import parameters
from vecinos.similarity.likes import least_like
from vecinos.similarity.recommender import Among, ItemRecommender
from vecinos.storage.estimator import atomic, snapshot
from vecinos.storage.fields import Record, require
from vecinos.tables import Schema, Table, TableLike, open_table
from vecinos.tables.values.columns import read_categories
from vecinos.tables.wording import count, listing, quote
from vecinos.workflow.ratings import read_items, read_ratings, read_titles
from vecinos.workflow.table_estimator import TableEstimator

_EXPLAINED: dict[str, Any] = {
    "user": pl.String,
    "rank": pl.Int64,
    "item": pl.String,
    "score": pl.Float64,
    "because": pl.List(pl.String),
    "contributions": pl.List(pl.Float64),
}


@dataclass(frozen=True)
class Catalog:
    """A fitted recommender and its items' titles. It finds ids as people type them."""

    estimator: ItemRecommender
    all_titles: dict[str, str]  # also of the items that have no ratings yet
    schema: Schema | None  # of the first table; None from a plain estimator or an earlier release

    @cached_property
    def ids(self) -> dict[str, dict[str, Any]]:
        """The estimator's users and items by their text. One fitted in Python may have numbers."""
        known = {"user": self.estimator.users_, "item": self.estimator.items_}
        return {noun: {str(id): id for id in ids.tolist()} for noun, ids in known.items()}

    @cached_property
    def titles(self) -> dict[str, str]:
        """Of the items that have ratings."""
        return {item: self.all_titles[item] for item in self.ids["item"] if item in self.all_titles}

    @cached_property
    def words(self) -> dict[str, list[str]]:
        """Those of each item's title, or else of its id."""
        return {item: words_of(self.titles.get(item, item)) for item in self.ids["item"]}

    def with_titles(self, titles: dict[str, str]) -> Self:
        if untitled := [item for item in self.ids["item"] if item not in titles]:
            warn(f"no title for {count(len(untitled), 'item')}: {listing(untitled, 5)}")
        return replace(self, all_titles=titles)

    def find(self, noun: str, typed: str) -> str | None:
        """A user or an item by its id, or an item by its title or some words of it."""
        ids = self.ids[noun]
        if (id := typed) in ids or (id := read_categories(pl.Series([typed]), ())[0]) in ids:
            return id
        # A mistyped id must not be taken for a year in a title, or for a part of another id.
        wanted, is_word = words_of(typed), any(map(str.isalpha, typed))
        items = () if noun != "item" or not wanted else ids if is_word else self.titles
        found = [item for item in items if self.words[item] == wanted]
        if not found and self.titles and is_word:
            found = [item for item in items if {*wanted} <= {*self.words[item]}]
        if not found:
            return None
        if len(found) > 1:
            choices = listing([f"{item}: {self.titles.get(item, item)}" for item in found], 5)
            raise InputError(f"{quote(typed)} fits several items, so give an id: {choices}")
        note(f"{quote(typed)} is taken for item {quote(found[0])}")
        return found[0]

    def find_each(self, noun: str, typed: Any) -> list[str | None]:
        """An unknown item is None, with a warning, if another is known. A user must be known."""
        texts = [*map(str, as_list(typed))]
        found = [self.find(noun, text) for text in texts]
        if unknown := [text for text, id in zip(texts, found, strict=True) if id is None]:
            if noun == "user" or len(unknown) == len(texts):
                known = f"the {noun}s are {listing([*self.ids[noun]], 5)}"
                raise InputError(f"{noun} {quote(unknown[0])} has no ratings; {known}")
            warn(f"passing over {count(len(unknown), 'item')} with no ratings: {listing(unknown)}")
        return found

    def find_all(self, noun: str, typed: Any) -> list[Any]:
        """The estimator's own ids of those that are known."""
        return [self.ids[noun][id] for id in self.find_each(noun, typed) if id is not None]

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

    @cached_property
    def types(self) -> dict[str, Any]:
        """Ids are whole numbers in a frame if all of them are written as such."""
        texts = {noun: pl.Series([*ids], dtype=pl.String) for noun, ids in self.ids.items()}
        whole = {noun: t.cast(pl.Int64, strict=False).cast(pl.String) for noun, t in texts.items()}
        return {noun: pl.Int64 if t.equals(whole[noun]) else pl.String for noun, t in texts.items()}

    def shown(self, suggestions: pl.DataFrame) -> pl.DataFrame:
        """The estimator's suggestions, with the items' titles and with ids of the usual `types`."""
        if self.titles:
            titles = pl.col("item").cast(pl.String).replace_strict(self.titles, default=None)
            suggestions.insert_column(suggestions.columns.index("item") + 1, titles.alias("title"))
        types = self.types | {"because": pl.List(self.types["item"])}
        return suggestions.cast({name: types[name] for name in types.keys() & suggestions.columns})

    def ranked(self, items: Array, scores: Floats) -> pl.DataFrame:
        names = pl.Series(map(str, items), dtype=pl.String)
        ranks = np.arange(1, len(items) + 1)
        return self.shown(pl.DataFrame({"rank": ranks, "item": names, "score": scores}))

    def description(self) -> Record:
        schema = None if self.schema is None else self.schema.to_json()
        return {"titles": [[*pair] for pair in self.all_titles.items()], "schema": schema}


@parameters
class TableRecommender(TableEstimator, kind="table_recommender"):
    """An `ItemRecommender` on a table of ratings, as `vecinos recommend` builds it.

    An item is given by its id, or by words of its title. Every question takes `among`, the only
    items that may be given: a list of ids, or a table with a column of them. In a list of
    liked items, those that have no ratings are passed over with a warning, unless none has any.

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
    titles_ : dict of str to str
        Each item's title, by its id.
    notes_ : list of str
        What `fit` and `partial_fit` read and decided.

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
        return self.partial_fit(table, titles=titles)

    @atomic
    def partial_fit(self, table: TableLike, *, titles: TableLike = None) -> Self:
        """Add a table of ratings. The answers are then those of a `fit` on all rows so far.

        Its columns have the first table's names, in any order. `titles` adds to the earlier ones.
        """
        earlier = getattr(self, "_content", Catalog(ItemRecommender(), {}, None))
        if hasattr(self, "notes_") and earlier.schema is None:
            raise InputError(
                "this recommender is from an earlier release or from an ItemRecommender, so it "
                "does not know its table's columns and cannot learn more; fit it on all the rows"
            )
        with collecting() as notes:
            self._content = self._extended(earlier, table, titles)
        self.notes_ = [*getattr(self, "notes_", []), *notes]
        return self

    def _extended(self, earlier: Catalog, table: TableLike, titles: TableLike) -> Catalog:
        settings, estimator = self.get_params(), copy(earlier.estimator)
        new_titles = {} if titles is None else read_titles(open_table(titles))
        users, items, ratings, are_counts, schema = read_ratings(
            open_table(table, earlier.schema), settings.pop("columns"), earlier.schema
        )
        if ratings is None and self.min_rating != "auto":
            raise InputError(Argument("min_rating"), " needs a column of ratings")
        if ratings is not None and schema.target is not None:
            so_far = np.append(getattr(estimator, "ratings_", []), ratings)
            least = settings["min_rating"] = least_like(so_far, self.min_rating, are_counts)
            likes = count(int((so_far >= least).sum()), "like")
            note(f"{likes}: ratings of {least:g} and up", see("min_rating"))
        estimator.set_params(**settings).partial_fit(users, items, ratings)
        catalog = Catalog(estimator.set_params(verbose=False), {}, schema)
        if titles is None and not earlier.all_titles:
            return catalog
        return catalog.with_titles(earlier.all_titles | new_titles)

    @property
    def estimator_(self) -> ItemRecommender:
        return self._fitted().estimator

    @property
    def titles_(self) -> dict[str, str]:
        return dict(self._fitted().titles)

    @snapshot
    def recommend(self, users: Any, n: int = 10, *, among: Any = None) -> pl.DataFrame:
        """The n best new items for a user, or for each of a list.

        Returns
        -------
        suggestions : polars.DataFrame
            `user`, `rank` from 1, `item`, any `title`, `score`, and in `because` the user's own
            items that voted for it, the weightiest first.
        """
        return self.explain(users, n, among=among).drop("contributions")

    @snapshot
    def explain(self, users: Any, n: int = 10, *, among: Any = None) -> pl.DataFrame:
        """`recommend`, with the `contributions` to the score of the items in `because`."""
        catalog = self._fitted()
        explain = partial(catalog.estimator.explain, n=n, among=catalog.allowed(among))
        rows = [
            (str(user), rank, str(item), score, [*map(str, because)], parts.tolist())
            for user in catalog.find_all("user", users)
            for rank, (item, score, because, parts) in enumerate(explain(user), 1)
        ]
        return catalog.shown(pl.DataFrame(rows, _EXPLAINED, orient="row"))

    @snapshot
    def recommend_all(self, users: Any = None, n: int = 10, *, among: Any = None) -> pl.DataFrame:
        """`recommend` without `because`, and far quicker, for these users or for all."""
        catalog = self._fitted()
        found = None if users is None else catalog.find_all("user", users)
        return catalog.shown(self.estimator_.recommend_all(found, n, among=catalog.allowed(among)))

    @snapshot
    def recommend_for(self, items: Any, n: int = 10, *, among: Any = None) -> pl.DataFrame:
        """The n best items for a new user who likes these, or with none the most liked.

        The columns are those of `like`.
        """
        catalog = self._fitted()
        liked, allowed = catalog.find_all("item", items), catalog.allowed(among)
        return catalog.ranked(*self.estimator_.recommend_for(liked, n, among=allowed))

    @snapshot
    def like(self, items: Any, n: int = 10, *, among: Any = None) -> pl.DataFrame:
        """The n items most like this one, or the best for someone who likes all of a list.

        Returns
        -------
        suggestions : polars.DataFrame
            `rank` from 1, `item`, any `title`, and `score`.
        """
        catalog = self._fitted()
        if len({*(found := catalog.find_all("item", items))}) != 1:
            return self.recommend_for(found, n, among=among)
        allowed = catalog.allowed(among)
        return catalog.ranked(*self.estimator_.similar_items(found[0], n, among=allowed))

    @snapshot
    def find(self, users: Any = None, items: Any = None) -> list[str | None]:
        """The ids, as text, of some users or items as they were typed.

        An item that has no ratings is None, with a warning, unless none has any.
        """
        noun, typed = ("item", items) if users is None else ("user", users)
        return self._fitted().find_each(noun, typed)

    @snapshot
    def evaluate(self, n: int = 10, *, among: Any = None, random_state: Any = 0) -> dict[str, Any]:
        """Held-out hits beside those of the most liked items, as in `ItemRecommender`."""
        allowed = self._fitted().allowed(among)
        return self.estimator_.evaluate(n, among=allowed, random_state=random_state)

    def _fitted(self) -> Catalog:
        catalog: Catalog = super()._fitted()
        return catalog

    @staticmethod
    def _described(estimator: Any, description: Record) -> Catalog:
        pairs = description["titles"] if description else []
        schema = Schema.from_json(stored) if (stored := description.get("schema")) else None
        require(schema is None or len(schema.names) == 2, "the schema lacks users or items")
        return Catalog(estimator, {str(item): str(title) for item, title in pairs}, schema)
