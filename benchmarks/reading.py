"""Time reading a large CSV file, beside `pandas.read_csv`.

    python -m benchmarks.reading [--rows 1000000] [--repeats 3]

Our time runs from the path to typed features and labels: encoding, dialect, header, the type of
every column and the search for ids are all inside it. The two readers' values are compared.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from vecinos.tables import choose_features, open_table

COLUMNS = 20


def files(rows: int, folder: Path) -> Iterator[tuple[str, Path, dict[str, str]]]:
    """Each case's name, its file and what pandas must be told to read it."""
    rng = np.random.default_rng(0)
    numbers = pl.DataFrame(rng.normal(size=(rows, COLUMNS - 1)).round(4))
    plain = numbers.with_columns(label=pl.Series(rng.choice(["north", "south", "east"], rows)))
    mixed = plain.with_columns(
        pl.when(pl.nth(range(5)).abs() < 2).then(pl.nth(range(5))),
        column_5=pl.Series(rng.choice(["Cádiz", "León", "Ávila"], rows)),
        column_6=pl.Series(rng.integers(0, 1000, rows)),
    )
    path = folder / "table.csv"
    plain.write_csv(path)
    yield "numbers and a label", path, {}
    mixed.write_csv(path, quote_style="non_numeric", null_value="NA")
    yield "quoted text, NA for gaps", path, {}
    mixed.write_csv(path, separator=";", decimal_comma=True, line_terminator="\r\n")
    yield "semicolons, decimal commas", path, {"sep": ";", "decimal": ","}


def read_with_vecinos(path: Path) -> pl.DataFrame:
    table = open_table(path)
    schema = choose_features(table, target="label")
    return schema.features(table).with_columns(label=table.labels("label"))


def seconds(read: Callable[[], object]) -> float:
    start = time.perf_counter()
    read()
    return time.perf_counter() - start


def report(name: str, path: Path, told: dict[str, str], repeats: int) -> None:
    pd.testing.assert_frame_equal(
        read_with_vecinos(path).to_pandas(), pd.read_csv(path, **told), check_dtype=False
    )
    readers = (lambda: read_with_vecinos(path), lambda: pd.read_csv(path, **told))
    ours, theirs = np.min([[seconds(read) for read in readers] for _ in range(repeats)], axis=0)
    megabytes = path.stat().st_size / 1e6
    print(f"| {name} | {megabytes:.0f} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print(f"{arguments.rows:,} rows × {COLUMNS} columns, best of {arguments.repeats}\n")
    print("| file | MB | vecinos, s | pandas, s | ratio |\n| --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        for case in files(arguments.rows, Path(folder)):
            report(*case, arguments.repeats)


if __name__ == "__main__":
    main()
