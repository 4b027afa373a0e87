"""`vecinos recommend`"""

from typing import Any

import polars as pl

from vecinos.cli import console, outputs
from vecinos.cli.commands import Recommend
from vecinos.cli.console import Result
from vecinos.cli.options import given
from vecinos.runtime.errors import InputError
from vecinos.similarity.recommender import Among
from vecinos.storage.archive import is_model_file
from vecinos.tables import RawTable
from vecinos.tables.wording import count, listing, quote
from vecinos.workflow.evaluation.result import Rows
from vecinos.workflow.evaluation.summary import Grid, number, percent
from vecinos.workflow.recommender import Catalogue, Entry, TableRecommender

_REASONS = 3
_WIDEST_REASONS = 120


def run(args: Recommend) -> Result:
    _check(args)
    if is_model_file(args.ratings):
        outputs.check_saved(args.ratings, given(args.learning), args.reading)
        model = TableRecommender.load(args.ratings, titles=args.titles)
    else:
        model = TableRecommender(**given(args.learning), verbose=console.shows_progress())
        model.fit(args.reading.table(args.ratings), titles=args.titles)
    outputs.save(model, args.output.save)

    catalogue, n = model._content, args.k or 10
    result = Result({f"n_{noun}s": len(ids) for noun, ids in catalogue.ids.items()})
    among = catalogue.allowed(args.among)
    if args.item:
        items = catalogue.find_all("item", args.item)
        result.extend(_for_items(catalogue, items, catalogue.similar(items, n, among), among))
    elif args.likes:
        items = catalogue.find_all("item", args.likes)
        result.extend(_for_items(catalogue, items, catalogue.for_likes(items, n, among), among))
    elif args.popular:
        entries = catalogue.for_likes([], n, among)
        grid = _grid("The most liked items, with their likes", entries)
        result.extend(Result({"results": entries}, [grid or "Nobody likes any of these items"]))
    elif args.user:
        result.extend(_suggested(catalogue, catalogue.find_all("user", args.user), n, among))
    elif args.all:
        each = min(n, len(catalogue.ids["item"]) - 1)
        outputs.check_room(args.output.table, each * len(catalogue.ids["user"]))
        suggestions = RawTable(catalogue.for_all(None, n, among), "the suggestions")
        Rows(suggestions).write(str(args.output.table))
    elif args.evaluate:
        result.extend(_tested(model.evaluate(n, among=among, random_state=args.seed), n))
    if args.output.table is not None and "results" in result.facts:
        names = ["user"] * ("users" in result.facts) + [*catalogue.entry(""), "score"]
        columns = _columns(result.facts["results"], names + ["because"] * bool(args.user))
        Rows(RawTable(pl.DataFrame(columns), "the suggestions")).write(args.output.table)
        result.blocks = []
    return result


def _check(args: Recommend) -> None:
    names = "item", "user", "likes", "popular", "all", "evaluate"
    questions = {f"--{name}": getattr(args, name) or None for name in names}
    if not outputs.check_question(questions, args.k, args.output) and args.among is not None:
        console.note("--among has no effect without a question, and is not saved")
    if args.all and args.output.table is None:
        raise InputError("--all writes a table, so it needs -o FILE")
    if args.evaluate and args.output.table is not None:
        raise InputError("--evaluate writes no table, so it does not go with -o")
    if args.seed and not args.evaluate:
        console.note("--seed has no effect without --evaluate")
    outputs.check_outputs(args.output, [args.ratings, args.titles, args.among])


def _tested(scores: dict[str, Any], n: int) -> Result:
    title = f"One like hidden from each of {count(scores['scored'], 'user')}"
    rows = [
        ["similar items", percent(scores["hit_rate"])],
        ["most liked items (baseline)", percent(scores["baseline"])],
    ]
    return Result(scores, [Grid(title, ["suggestions", f"found in the top {n}"], rows)])


def _for_items(
    catalogue: Catalogue, items: list[str], entries: list[Entry], among: Among
) -> Result:
    asked = [*map(catalogue.entry, dict.fromkeys(items))]
    names = listing([entry.get("title") or entry["item"] for entry in asked])
    block = _grid(f"Liked by those who like {names}", entries)
    nothing = f"Nothing is like {names}: nobody likes both that and another item"
    if among is not None:
        nothing = f"No item of --among is like {names}"
    facts = asked[0] if len(asked) == 1 else {"items": asked}
    return Result(facts | {"results": entries}, [block or nothing])


def _suggested(catalogue: Catalogue, users: list[str], n: int, among: Among) -> Result:
    found = {user: catalogue.suggested(user, n, among) for user in users}
    nothing = "Nothing to suggest: no new item is similar to one that user {} likes"
    blocks = [
        _grid(f"For user {quote(user)}", entries) or nothing.format(quote(user))
        for user, entries in found.items()
    ]
    if len(found) == 1:
        return Result({"user": users[0], "results": found[users[0]]}, blocks)
    results = [{"user": user} | entry for user, entries in found.items() for entry in entries]
    return Result({"users": [*found], "results": results}, blocks)


def _grid(title: str, entries: list[Entry]) -> Grid | None:
    if not entries:
        return None
    columns = _columns(entries, [*entries[0]])
    columns["score"] = [*map(number, columns["score"])]
    rows = [*zip(*columns.values(), strict=True)]
    return Grid(title, [*columns], rows, len(columns), _WIDEST_REASONS)


def _columns(entries: list[Entry], names: list[str]) -> dict[str, list[Any]]:
    spell: dict[str, Any] = {"title": lambda title: title or "", "because": _reasons}
    return {name: [spell.get(name, lambda v: v)(e[name]) for e in entries] for name in names}


def _reasons(because: list[Entry]) -> str:
    names = "; ".join(entry.get("title") or entry["item"] for entry in because[:_REASONS])
    return names if len(because) <= _REASONS else f"{names}; {len(because) - _REASONS:,} more"
