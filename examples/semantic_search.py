"""From a Parquet file of documents to an index that is filtered, updated, saved and reloaded.

    python examples/semantic_search.py documents.parquet changes.parquet documents.vecinos

Both tables have the columns `id`, `lang`, `title` and `embedding`, a list of numbers.
"""

import sys

import polars as pl

import vecinos


def main(documents, changes, destination):
    index = vecinos.TableIndex(id="id", vectors="embedding").fit(documents)
    query = pl.read_parquet(documents, n_rows=1)
    print("In Spanish:", index.search(query, 3, where={"lang": "es"}))

    index.upsert(changes)  # A known id is replaced, and a new one is added.
    index.remove(query["id"])
    vecinos.save(index, destination)

    index = vecinos.TableIndex.load(destination)
    matches = index.search(query, 3, where={"lang": "es"})
    print("After the changes:", matches)
    return matches


if __name__ == "__main__":
    main(*sys.argv[1:])
