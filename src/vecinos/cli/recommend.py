"""`vecinos recommend`"""

from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from vecinos.cli import console, outputs
from vecinos.cli.commands import Recommend
from vecinos.cli.console import Grid, Result, number
from vecinos.cli.documents import table_of
from vecinos.cli.examples import read
from vecinos.cli.options import Reading, flag, given
from vecinos.cli.ratings import read_ratings, read_titles
from vecinos.encoding.tokenisers import words_of
from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import InputError
from vecinos.similarity.recommender import ItemRecommender
from vecinos.storage.archive import is_model_file
from vecinos.storage.files import load_with_description, save_with_description
from vecinos.tables.columns import read_categories
from vecinos.tables.wording import count, listing, quote

_REASONS = 3
_WIDEST_REASONS = 120


@dataclass(frozen=True)
class Catalogue:
    """A fitted recommender and its items' titles: what --save writes."""

    recommender: ItemRecommender
    titles: dict[str, str]

    def name(self, item: Any) -> str:
        return self.titles.get(str(item), str(item))

    def save(self, path: str) -> None:
        titles = {"titles": [[*pair] for pair in self.titles.items()]}
        save_with_description(self.recommender, path, titles)

    @classmethod
    def load(cls, path: str) -> Self:
        recommender, description = load_with_description(path)
        if not isinstance(recommender, ItemRecommender):
            raise InputError(f"{path!r} holds a {type(recommender).__name__}, not a recommender")
        try:
            pairs = [] if description is None else description["titles"]
            return cls(recommender, {str(item): str(title) for item, title in pairs})
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path!r} has a damaged table of titles") from error


def run(args: Recommend) -> Result:
    unasked = [args.item, args.user].count(None)
    if unasked == 0 or (unasked == 2 and args.output.save is None):
        raise InputError("give one of --item and --user, or only --save")
    outputs.check_outputs(args.output, [args.ratings, args.titles])
    titles = None if args.titles is None else read_titles(read(args.titles, Reading()))
    catalogue = _load(args) if is_model_file(args.ratings) else Catalogue(_fit(args), {})
    if titles is not None:
        catalogue = _titled(catalogue, titles)
    outputs.save(catalogue, args.output.save)

    recommender = catalogue.recommender
    result = Result({"n_users": len(recommender.users_), "n_items": len(recommender.items_)})
    if args.item is not None:
        result.extend(_similar(catalogue, _find_item(catalogue, args.item), args))
    elif args.user is not None:
        result.extend(_suggested(catalogue, _find_user(catalogue, args.user), args))
    return result


def _load(args: Recommend) -> Catalogue:
    if names := [*given(args.learning)]:
        raise InputError(f"{args.ratings!r} is a saved model, so {flag(names[0])} cannot change it")
    return Catalogue.load(args.ratings)


def _fit(args: Recommend) -> ItemRecommender:
    users, items, ratings = read_ratings(read(args.ratings, args.reading), args.learning)
    least = args.learning.min_rating
    if least is not None and (ratings is None or not least > 0):
        raise InputError("--min-rating takes a number above 0, and needs a column of ratings")
    recommender = ItemRecommender(min_rating=least or "auto", verbose=console.shows_progress())
    recommender.fit(users, items, ratings)
    recommender.set_params(verbose=False)
    if ratings is not None and recommender.min_rating_ is not None:
        likes = count(int((ratings >= recommender.min_rating_).sum()), "like")
        console.note(f"{likes}: ratings of {recommender.min_rating_:g} and up (see --min-rating)")
    return recommender


def _titled(catalogue: Catalogue, titles: dict[str, str]) -> Catalogue:
    items = [*map(str, catalogue.recommender.items_)]
    if untitled := [item for item in items if item not in titles]:
        console.warn(f"no title for {count(len(untitled), 'item')}: {listing(untitled, 5)}")
    return replace(catalogue, titles={item: titles[item] for item in items if item in titles})


def _find(ids: Array, typed: str) -> Any:
    """The id that is typed so, or as its cell would be tidied. From Python it may be a number."""
    known = {str(id): id for id in ids.tolist()}
    return known.get(typed, known.get(read_categories(pl.Series([typed]), ())[0]))


def _unknown(noun: str, typed: str, ids: Array) -> InputError:
    known = listing(ids.tolist(), 5)
    return InputError(f"{noun} {quote(typed)} has no ratings; the {noun}s are {known}")


def _find_user(catalogue: Catalogue, typed: str) -> Any:
    users = catalogue.recommender.users_
    if (user := _find(users, typed)) is None:
        raise _unknown("user", typed, users)
    return user


def _find_item(catalogue: Catalogue, typed: str) -> Any:
    """An item by its id, or else by its title or some words of it."""
    items = catalogue.recommender.items_
    if (item := _find(items, typed)) is not None:
        return item
    wanted = words_of(typed)
    names = {item: words_of(catalogue.name(item)) for item in items.tolist()}
    found = [item for item, name in names.items() if name == wanted]
    # A mistyped id must not be taken for a year in a title, or for a part of another id.
    if not found and catalogue.titles and any(map(str.isalpha, typed)):
        found = [item for item, name in names.items() if {*wanted} <= {*name}]
    if len(found) == 1:
        console.note(f"{quote(typed)} is taken for item {quote(found[0])}")
        return found[0]
    if not found:
        raise _unknown("item", typed, items)
    choices = listing([f"{item}: {catalogue.name(item)}" for item in found], 5)
    raise InputError(f"{quote(typed)} fits several items, so give an id: {choices}")


def _similar(catalogue: Catalogue, item: Any, args: Recommend) -> Result:
    items, scores = catalogue.recommender.similar_items(item, args.k)
    entries = [
        _entry(catalogue, other) | {"score": score}
        for other, score in zip(items.tolist(), scores.tolist(), strict=True)
    ]
    name = quote(catalogue.name(item))
    nothing = f"Nothing is like {name}: nobody likes both it and another item"
    blocks = _show(catalogue, entries, f"Liked by those who like {name}", nothing, args)
    return Result(_entry(catalogue, item) | {"results": entries}, blocks)


def _suggested(catalogue: Catalogue, user: Any, args: Recommend) -> Result:
    entries = []
    for item, score, because, contributions in catalogue.recommender.explain(user, args.k):
        reasons = [
            _entry(catalogue, own) | {"score": part}
            for own, part in zip(because.tolist(), contributions.tolist(), strict=True)
        ]
        entries.append(_entry(catalogue, item) | {"score": score, "because": reasons})
    nothing = f"Nothing to suggest: no new item is similar to one that user {quote(user)} likes"
    blocks = _show(catalogue, entries, f"For user {quote(user)}", nothing, args)
    return Result({"user": str(user), "results": entries}, blocks)


def _entry(catalogue: Catalogue, item: Any) -> dict[str, Any]:
    title = {"title": catalogue.titles.get(str(item))} if catalogue.titles else {}
    return {"item": str(item)} | title


def _show(
    catalogue: Catalogue, entries: list[dict[str, Any]], title: str, nothing: str, args: Recommend
) -> list[str | Grid]:
    """Write the entries as a table if that was asked for, and otherwise lay them out."""
    columns = {"item": [entry["item"] for entry in entries]}
    if catalogue.titles:
        columns["title"] = [entry["title"] or "" for entry in entries]
    columns["score"] = [entry["score"] for entry in entries]
    if args.user is not None:
        columns["because"] = [_reasons(entry["because"]) for entry in entries]
    if args.output.table is not None:
        outputs.write(table_of(pl.DataFrame(columns), "the suggestions"), args.output.table)
        return []
    columns["score"] = [*map(number, columns["score"])]
    rows = [*zip(*columns.values(), strict=True)]
    return [Grid(title, [*columns], rows, len(columns), _WIDEST_REASONS) if rows else nothing]


def _reasons(because: list[dict[str, Any]]) -> str:
    names = "; ".join(entry.get("title") or entry["item"] for entry in because[:_REASONS])
    return names if len(because) <= _REASONS else f"{names}; {len(because) - _REASONS:,} more"
