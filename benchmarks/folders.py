"""Searching a folder of long documents: what is found, and what indexing, a sync and a query cost.

    python -m benchmarks.folders [quality] [speed] [--model NAME]

The documents have WordNet's definitions for filler and Banking77's intents for subjects.
"""

import argparse
import re
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import vecinos
from benchmarks import made_up_files as files
from benchmarks.datasets import data_file, wordnet_definitions
from vecinos.runtime.tiers import compiling

PAGES, LATE_PAGES, SENTENCES_A_PAGE = 12, 3, 20
SYLLABLES = [a + b for a in "bdgklmnrstvz" for b in ("a", "e", "i", "o", "u", "an", "or")]


def filler(rng, n_pages, definitions):
    picks = rng.integers(len(definitions), size=(n_pages, SENTENCES_A_PAGE))
    return [" ".join(f"{definitions[at].capitalize()}." for at in page) for page in picks]


def write_long_documents(folder):
    """A PDF for each intent, and some sets of queries, each with the file that it should find."""
    rng, definitions = np.random.default_rng(1), wordnet_definitions()
    train, test = (pl.read_csv(data_file(f"text-banking77-{n}.csv")) for n in ("train", "test"))
    asked = {"subject": [*zip(test["text"], test["class"] + ".pdf", strict=True)]}
    asked |= {"invoice number": [], "surname": [], "surname in a question": []}
    for (intent,), messages in train.group_by("class", maintain_order=True):
        pages = filler(rng, PAGES, definitions)
        subject = messages["text"].sample(SENTENCES_A_PAGE, seed=1)
        pages[-1 - rng.integers(LATE_PAGES)] = " ".join(subject)
        number, surname = f"INV-2024-{rng.integers(10**5):05}", "".join(rng.choice(SYLLABLES, 3))
        pages[1] += f" Invoice {number} was approved by {surname.title()}."
        (folder / f"{intent}.pdf").write_bytes(files.pdf(*pages))
        asked["invoice number"].append((f"invoice {number}", f"{intent}.pdf"))
        asked["surname"].append((surname.title(), f"{intent}.pdf"))
        question = f"any correspondence that mentions Mr {surname.title()}"
        asked["surname in a question"].append((question, f"{intent}.pdf"))
    return asked


def quality(model):
    ways = {"spelling": {}, "meaning": {"text_model": model, "hybrid": False}}
    ways["words and meaning"] = {"text_model": model}
    with TemporaryDirectory() as folder:
        asked = write_long_documents(Path(folder))
        print("| by |", " | ".join(asked), "|")
        for way, options in ways.items() if model else [("spelling", {})]:
            index, shares = vecinos.TableIndex(**options).fit(folder), []
            for pairs in asked.values():
                queries, right = zip(*pairs, strict=True)
                first = dict(index.search(queries, n=1).select("query", "file").rows())
                shares.append(np.mean(np.equal([first.get(q, "") for q in queries], right)))
            print(f"| {way} |", " | ".join(f"{share:.1%}" for share in shares), "|", flush=True)


def write_mixed_file(folder, number, rng, definitions):
    first, *rest = pages = filler(rng, rng.integers(1, 6), definitions)
    suffix, content = [
        ("pdf", lambda: files.pdf(*pages)),
        ("docx", lambda: files.word(*pages)),
        ("html", lambda: files.html(*pages)),
        ("eml", lambda: files.mail(first, {"terms.pdf": files.pdf(*rest)} if rest else {})),
        ("txt", lambda: "\n\n".join(pages).encode()),
    ][number % 5]
    (folder / f"{number}.{suffix}").write_bytes(content())


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def peak_megabytes():
    """On Linux. `getrusage` would count the parent's peak too."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def measure(n_files, model):
    """In a process of its own, for its peak memory."""
    rng, definitions = np.random.default_rng(0), wordnet_definitions()
    queries = [definitions[at] for at in rng.integers(len(definitions), size=100)]
    index = vecinos.TableIndex(text_model=model)
    with TemporaryDirectory() as name, compiling(always=True):
        for number in range(n_files):
            write_mixed_file(folder := Path(name), number, rng, definitions)
        before = peak_megabytes()
        first = seconds(index.sync, folder)
        for number in [*range(5), *range(n_files, n_files + 3)]:
            write_mixed_file(folder, number, rng, definitions)
        for gone in "10.pdf", "11.docx":
            (folder / gone).unlink()
        again = seconds(index.sync, folder)
        index.search(queries)
        peak = peak_megabytes() - before
        searches = [index.search, *(faiss_searches(index, model) if model else ())]
        rounds = [[median_ms(search, queries) for search in searches] for _ in range(3)]
    ours, *theirs = np.min(rounds, axis=0)
    peer = f" (FAISS {min(theirs):.1f})" if theirs else ""
    n_passages = len(index.estimator_.corpus_.vectors)
    cells = (
        f"{n_files:,}",
        f"{n_passages:,}",
        f"{first:.1f}",
        f"{again:.2f} (1/{first / again:.0f})",
    )
    return " | ".join([*cells, f"{peak:.0f}", f"{ours:.1f}{peer}"])


def median_ms(search, queries):
    return 1000 * np.median([seconds(search, text) for text in queries])


def faiss_searches(index, model):
    """On one thread and on all. It embeds the query as we do, and finds ten passages."""
    import faiss

    vectors = index.estimator_.corpus_.vectors.table
    flat, encoder = faiss.IndexFlatIP(vectors.shape[1]), vecinos.TextEncoder(model).fit(["a"])
    flat.add(vectors)

    def search(threads, text):
        faiss.omp_set_num_threads(threads)
        flat.search(encoder.transform_queries([text]), 10)

    return [partial(search, threads) for threads in {1, faiss.omp_get_max_threads()}]


def speed(model):
    print("| by | files | passages | indexing, s | sync of ten, s | memory, MB | a query, ms |")
    for its in dict.fromkeys([None, model]):
        for n_files in 200, 2000:
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                row = fresh.submit(measure, n_files, its).result()
            print(f"| {'words and meaning' if its else 'spelling'} | {row} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", help="quality or speed; both by default")
    parser.add_argument("--model", help="an embedding model, such as Xenova/all-MiniLM-L6-v2")
    options = parser.parse_args()
    for part in quality, speed:
        if part.__name__ in (options.parts or [part.__name__]):
            part(options.model)


if __name__ == "__main__":
    main()
