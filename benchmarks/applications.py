"""The quality of concept search, recommendation and identification on public data.

python -m benchmarks.applications [search] [recommendation] [memory] [identification] [index]
    [--model NAME]
"""

import argparse
import json
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import vecinos
from benchmarks.datasets import MissingData, data_file, translations
from vecinos import ItemRecommender, TextIndex

BANKING = ("text-banking77-train.csv", "text-banking77-test.csv")


def top_hit_rate(model=None):
    """The share of Banking77's test queries whose best match in training has their intent."""
    train, test = (pl.read_csv(data_file(name)) for name in BANKING)
    ids, _ = TextIndex(model).fit(train["text"]).search(test["text"], 1)
    return (train["class"].gather(ids[:, 0]) == test["class"]).mean()


def spanish_hit_rate(model=None):
    """The share of Spanish quotations whose best match among the others has their topic."""
    quotations = pl.read_csv(data_file("text-citas-es.csv"))
    index = TextIndex(model).fit(quotations["text"])
    best = [index.similar_texts(id, 1)[0][0] for id in range(len(quotations))]
    return (quotations["class"].gather(best) == quotations["class"]).mean()


def translation_hit_rates(model=None):
    """The share of messages whose best match is their translation: of Spanish, and of English."""
    pairs = translations()
    found = (
        TextIndex(model).fit(pairs[documents]).search(pairs[queries], 1)[0][:, 0]
        for queries, documents in (("es", "en"), ("en", "es"))
    )
    return [np.mean(best == np.arange(len(pairs))) for best in found]


def classify_accuracy(model=None):
    command = [sys.executable, "-m", "vecinos", "classify", *map(data_file, BANKING)]
    command += ["--text", "text", "--json", *(["--model", model] if model else [])]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)[
        "accuracy"
    ]


def search(options):
    for model in [None, *options.model]:
        print(f"{model or 'Character n-grams'}:")
        print(f"  Banking77, top hit has the right intent     {top_hit_rate(model):.1%}")
        print(f"  Banking77, classify --text is right         {classify_accuracy(model):.1%}")
        print(f"  Spanish quotations, top hit has the topic   {spanish_hit_rate(model):.1%}")
        from_spanish, from_english = translation_hit_rates(model)
        print(f"  Spanish message, top hit is its original    {from_spanish:.1%}")
        print(f"  English message, top hit is its translation {from_english:.1%}")


def hit_rates(seed):
    """Hide one like of each MovieLens user who has two, and count it found if in their top 10."""
    ratings = pl.read_csv(data_file("movielens-ratings.csv.gz"))
    users, items = ratings.filter(pl.col("rating") >= 4)["user", "item"].to_numpy().T
    shuffled = np.random.default_rng(seed).permutation(len(users))
    _, first, n_likes = np.unique(users[shuffled], return_index=True, return_counts=True)
    hidden = shuffled[first[n_likes > 1]]
    seen_users, seen_items = np.delete(users, hidden), np.delete(items, hidden)

    model = ItemRecommender().fit(seen_users, seen_items)
    counts = np.bincount(seen_items)
    popular = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    top_ten = {
        "ItemRecommender": lambda user: model.recommend(user, 10)[0],
        "popularity": lambda user: popular[~np.isin(popular, seen_items[seen_users == user])][:10],
    }
    return {
        name: np.mean([items[row] in suggest(users[row]) for row in hidden])
        for name, suggest in top_ten.items()
    }


def recommendation(options):
    draws = [hit_rates(seed) for seed in range(5)]
    print("MovieLens, hidden like in the top 10, mean of five draws:")
    for name in draws[0]:
        rates = [draw[name] for draw in draws]
        print(f"  {name:16}{np.mean(rates):.1%}  ({min(rates):.1%} to {max(rates):.1%})")


def synthetic_ratings(n_ratings, n_users, n_items):
    """Distinct pairs with 1 to 5 stars. A few users and a few items account for most of them."""
    rng = np.random.default_rng(0)
    activity, popularity = rng.lognormal(size=n_users), 1 / (np.arange(n_items) + 50)
    pairs = np.empty(0, np.int64)
    while len(pairs) < n_ratings:
        users = rng.choice(n_users, n_ratings // 4, p=activity / activity.sum())
        items = rng.choice(n_items, n_ratings // 4, p=popularity / popularity.sum())
        pairs = np.union1d(pairs, users * n_items + items)
    users, items = np.divmod(rng.permutation(pairs)[:n_ratings], n_items)
    return users, items, rng.choice(np.arange(1.0, 6), n_ratings, p=[0.05, 0.1, 0.3, 0.35, 0.2])


def peak_bytes(*shape):
    import resource

    users, items, ratings = synthetic_ratings(*shape)
    model = ItemRecommender().fit(users, items, ratings)
    model.recommend(users[0])
    model.similar_items(items[0])
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def memory(options):
    shape = (10_000_000, 100_000, 50_000)
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh_process:
        peak = fresh_process.submit(peak_bytes, *shape).result()
    print("{:,} synthetic ratings by {:,} users of {:,} items:".format(*shape))
    print(f"  peak memory of the whole process  {peak / 1e9:.2f} GB")


def identification(options):
    from benchmarks.identification import main

    main()


def serve(path, query):
    """The seconds that each step takes, in a process that has done nothing yet."""
    seconds = {}

    def timed(name, call, repeats=1):
        times = []
        for turn in range(repeats):
            start = time.perf_counter()
            result = call(turn)
            times.append(time.perf_counter() - start)
        seconds[name] = np.median(times)
        return result

    index = timed("load", lambda _: vecinos.TableIndex.load(path))
    timed("first query", lambda _: index.search(query))
    timed("early query", lambda _: index.search(query), 3)
    timed("batch of 1,000, which indexes", lambda _: index.search(np.tile(query, (1000, 1))))
    timed("later query", lambda _: index.search(query), 21)
    timed("with a filter that keeps 1%", lambda _: index.search(query, where={"year": 1950}), 5)
    row = pl.DataFrame({"lang": ["es"], "year": [2000], "vector": query[None]})
    rows = [row.with_columns(id=pl.lit(f"doc-{at}")) for at in range(22)]
    timed("first upsert, which sorts the ids", lambda _: index.upsert(rows[-1]))
    timed("later upsert", lambda at: index.upsert(rows[at]), 21)
    timed("remove", lambda at: index.remove(f"doc-{1000 + at}"), 21)
    return seconds


def index(options):
    rng, n_rows, width = np.random.default_rng(0), 1_000_000, 128
    table = pl.DataFrame(
        {
            "id": "doc-" + pl.Series(rng.permutation(n_rows)).cast(pl.String),
            "lang": pl.Series(["es", "en", "fr"]).gather(rng.integers(0, 3, n_rows)),
            "year": rng.integers(1925, 2025, n_rows),
            "vector": rng.standard_normal((n_rows, width), np.float32),
        }
    )
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        vecinos.save(vecinos.TableIndex(id="id").fit(table), path := Path(folder, "index"))
        seconds = fresh.submit(serve, path, table["vector"][0].to_numpy()).result()
    print(f"A saved TableIndex of {n_rows:,} x {width} float32, with an id and two columns:")
    for name, taken in seconds.items():
        print(f"  {name:36}{1000 * taken:8,.1f} ms")


PARTS = {part.__name__: part for part in (search, recommendation, memory, identification, index)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--model", action="append", default=[], help="an embedding model to add")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part called {min(unknown)!r}")
    for name in options.parts or PARTS:
        try:
            PARTS[name](options)
        except MissingData as reason:
            print(f"{name} is skipped: {reason}")


if __name__ == "__main__":
    main()
