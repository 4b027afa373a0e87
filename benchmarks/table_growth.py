"""CPU time and peak memory of the default commands on made-up mixed tables, as whole processes.

Each runs twice on the smaller table, so that the code is compiled.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

COMMANDS = {
    "classify": ["--target", "kind", "--ignore", "amount"],
    "regress": ["--target", "amount", "--ignore", "kind"],
    "cluster": ["--ignore", "kind,amount"],
}


def mixed_table(n_rows):
    """Eight numbers and six categories, with 3% of one of each missing."""
    rng = np.random.default_rng(0)
    x, codes = rng.standard_normal((8, n_rows)), rng.integers(0, 6, (6, n_rows))
    amount = x[0] + x[1] * x[2] + (codes[0] > 2) + rng.standard_normal(n_rows) / 2
    columns = {f"number{at}": values.round(3) for at, values in enumerate(x)}
    columns |= {f"category{at}": np.array([*"abcdef"])[own] for at, own in enumerate(codes)}
    columns |= {"amount": amount.round(3), "kind": np.where(amount > 0.5, "high", "low")}
    return pl.DataFrame(columns).with_columns(
        pl.when(pl.Series(rng.random(n_rows) > 0.03)).then(name).alias(name)
        for name in ("number3", "category3")
    )


def measure(command, path):
    arguments = [sys.executable, "-m", "vecinos", command, path, *COMMANDS[command]]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
        _, status, usage = os.wait4(job.pid, 0)
    assert status == 0
    return f"{usage.ru_utime + usage.ru_stime:.0f} s, {usage.ru_maxrss / 1000:,.0f} MB"


def main():
    with TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("small.csv", "large.csv")]
        for path, n_rows in zip(paths, (20_000, 200_000), strict=True):
            mixed_table(n_rows).write_csv(path)
        print("| command | 20,000 rows | 200,000 rows |\n| --- | --- | --- |")
        for command in COMMANDS:
            _, *figures = (measure(command, path) for path in (paths[0], *paths))
            print(f"| `{command}` |", " | ".join(figures), "|", flush=True)


if __name__ == "__main__":
    main()
