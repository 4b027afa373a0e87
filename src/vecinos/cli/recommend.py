"""`vecinos recommend`"""

from typing import Any

import polars as pl

from vecinos.cli import console, outputs
from vecinos.cli.commands import RecommendArgs
from vecinos.cli.options import keywords
from vecinos.runtime.errors import InputError
from vecinos.storage.archive import is_model_file
from vecinos.tables.raw_table import RawTable
from vecinos.tables.table import check_room
from vecinos.tables.wording import count, listing, quote
from vecinos.workflow.evaluation.result import OutputRows
from vecinos.workflow.evaluation.summary import Grid, Summary, number, percent
from vecinos.workflow.recommender import TableRecommender

_REASONS = 3
_WIDEST_REASONS = 120


def recommend(args: RecommendArgs) -> Summary:
    _check(args)
    settings = keywords(args, TableRecommender)
    if is_model_file(args.file):
        outputs.check_saved(args.file, settings, args)
        model = TableRecommender.load(args.file, titles=args.titles)
    else:
        model = TableRecommender(**settings, verbose=console.shows_progress())
        model.fit(args.read(args.file), titles=args.titles)
    outputs.save(model, args.save)

    n, n_users, n_items = args.n or 10, len(model.estimator_.users_), len(model.estimator_.items_)
    summary, table = Summary({"n_users": n_users, "n_items": n_items}), None
    if args.all:
        check_room(args.output, min(n, n_items - 1) * n_users)
        table = model.recommend_all(None, n, among=args.among)
    elif args.evaluate:
        scores = model.evaluate(n, among=args.among, random_state=args.random_state)
        summary.extend(_tested(scores, n))
    elif args.user:
        table = _for_users(summary, model, [*map(str, model.find(users=args.user))], n, args.among)
    elif args.item or args.likes or args.popular:
        table = _for_items(summary, model, args, n)
    if args.output is not None and table is not None:
        OutputRows(RawTable(table, "the suggestions")).write(args.output)
        summary.blocks = []
    return summary


def _check(args: RecommendArgs) -> None:
    names = "item", "user", "likes", "popular", "all", "evaluate"
    questions = {f"--{name}": getattr(args, name) or None for name in names}
    if not outputs.check_question(questions, args) and args.among is not None:
        console.note("--among has no effect without a question, and is not saved")
    if args.all and args.output is None:
        raise InputError("--all writes a table, so it needs -o FILE")
    if args.evaluate and args.output is not None:
        raise InputError("--evaluate writes no table, so it does not go with -o")
    if args.random_state and not args.evaluate:
        console.note("--seed has no effect without --evaluate")
    outputs.check_outputs(args, args.file, args.titles, args.among)


def _tested(scores: dict[str, Any], n: int) -> Summary:
    title = f"One like hidden from each of {count(scores['scored'], 'user')}"
    rows = [
        ["similar items", percent(scores["hit_rate"])],
        ["most liked items (baseline)", percent(scores["baseline"])],
    ]
    return Summary(scores, [Grid(title, ["suggestions", f"found in the top {n}"], rows)])


def _for_items(
    summary: Summary, model: TableRecommender, args: RecommendArgs, n: int
) -> pl.DataFrame:
    typed, titles = args.item or args.likes or [], model.titles_
    ids = model.find(items=typed)
    items = [id for id in dict.fromkeys(ids) if id is not None]
    unknown = [text for text, id in zip(typed, ids, strict=True) if id is None]
    found = (model.like if args.item else model.recommend_for)(items, n, among=args.among)
    table = found.drop("rank").cast({"item": pl.String})
    names = listing([titles.get(item) or item for item in items])
    title = f"Liked by those who like {names}"
    nothing = f"Nothing is like {names}: nobody likes both that and another item"
    if args.popular:
        title, nothing = "The most liked items, with their likes", "Nobody likes any of these items"
    else:
        asked = [_entry(item, titles) for item in items]
        summary.facts |= asked[0] if len(asked) == 1 and not unknown else {"items": asked}
        summary.facts |= {"unknown": unknown} if unknown else {}
        nothing = nothing if args.among is None else f"No item of --among is like {names}"
    summary.extend(Summary({"results": table.to_dicts()}, [_grid(title, table) or nothing]))
    return table


def _for_users(
    summary: Summary, model: TableRecommender, users: list[str], n: int, among: str | None
) -> pl.DataFrame:
    users, titles = [*dict.fromkeys(users)], model.titles_
    as_text: Any = {"user": pl.String, "item": pl.String, "because": pl.List(pl.String)}
    found = model.explain(users, n, among=among).drop("rank").cast(as_text)
    reasons = pl.Series([_reasons(items, titles) for items in found["because"]], dtype=pl.String)
    table = found.drop("contributions").with_columns(because=reasons)
    for user in users:
        nothing = f"Nothing to suggest: no new item is similar to one that user {quote(user)} likes"
        its = table.filter(pl.col("user") == user).drop("user")
        summary.blocks.append(_grid(f"For user {quote(user)}", its) or nothing)
    if len(users) == 1:
        found, table = found.drop("user"), table.drop("user")
    results = found.to_dicts()
    for result in results:
        votes = zip(result["because"], result.pop("contributions"), strict=True)
        result["because"] = [_entry(item, titles) | {"score": score} for item, score in votes]
    summary.facts |= {"user": users[0]} if len(users) == 1 else {"users": users}
    summary.facts["results"] = results
    return table


def _entry(item: str, titles: dict[str, str]) -> dict[str, Any]:
    return {"item": item, "title": titles.get(item)} if titles else {"item": item}


def _grid(title: str, table: pl.DataFrame) -> Grid | None:
    rows = [
        [number(cell) if isinstance(cell, float) else cell or "" for cell in row]
        for row in table.iter_rows()
    ]
    return Grid(title, table.columns, rows, table.width, _WIDEST_REASONS) if rows else None


def _reasons(items: pl.Series, titles: dict[str, str]) -> str:
    names = "; ".join(titles.get(item) or item for item in items[:_REASONS])
    return names if len(items) <= _REASONS else f"{names}; {len(items) - _REASONS:,} more"
