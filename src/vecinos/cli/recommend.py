"""`vecinos recommend`"""

from typing import Any

import polars as pl

from vecinos.cli import console, outputs
from vecinos.cli.commands import Recommend
from vecinos.cli.console import Result
from vecinos.cli.options import given
from vecinos.storage.archive import is_model_file
from vecinos.tables import RawTable, open_table
from vecinos.tables.wording import listing, quote
from vecinos.workflow.outcome import Rows
from vecinos.workflow.ratings import read_titles
from vecinos.workflow.recommender import Catalogue, Entry, TableRecommender
from vecinos.workflow.summary import Grid, number

_REASONS = 3
_WIDEST_REASONS = 120


def run(args: Recommend) -> Result:
    outputs.check_question({"--item": args.item, "--user": args.user}, args.k, args.output)
    outputs.check_outputs(args.output, [args.ratings, args.titles])
    if is_model_file(args.ratings):
        outputs.check_saved(args.ratings, given(args.learning), args.reading)
        model = TableRecommender.load(args.ratings)
        if args.titles is not None:
            model._content = model._content.with_titles(read_titles(open_table(args.titles)))
    else:
        model = TableRecommender(**given(args.learning), verbose=console.shows_progress())
        model.fit(args.reading.table(args.ratings), titles=args.titles)
    outputs.save(model, args.output.save)

    catalogue, n = model._content, args.k or 10
    result = Result({f"n_{noun}s": len(ids) for noun, ids in catalogue.ids.items()})
    if args.item:
        result.extend(_similar(catalogue, [catalogue.find("item", item) for item in args.item], n))
    elif args.user:
        result.extend(_suggested(catalogue, [catalogue.find("user", u) for u in args.user], n))
    if args.output.table is not None and "results" in result.facts:
        names = ["user"] * ("users" in result.facts) + [*catalogue.entry(""), "score"]
        columns = _columns(result.facts["results"], names + ["because"] * bool(args.user))
        Rows(RawTable(pl.DataFrame(columns), "the suggestions")).write(args.output.table)
        result.blocks = []
    return result


def _similar(catalogue: Catalogue, items: list[str], n: int) -> Result:
    entries, asked = catalogue.similar(items, n), [*map(catalogue.entry, dict.fromkeys(items))]
    names = listing([entry.get("title") or entry["item"] for entry in asked])
    block = _grid(f"Liked by those who like {names}", entries)
    nothing = f"Nothing is like {names}: nobody likes both that and another item"
    facts = asked[0] if len(asked) == 1 else {"items": asked}
    return Result(facts | {"results": entries}, [block or nothing])


def _suggested(catalogue: Catalogue, users: list[str], n: int) -> Result:
    found = {user: catalogue.suggested(user, n) for user in users}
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
