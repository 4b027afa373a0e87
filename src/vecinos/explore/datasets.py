"""The points to start from: a table's columns, or a built-in set."""

import hashlib
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn import datasets

from vecinos.explore.questions import LARGEST, MOST_CLASSES, MOST_POINTS, Answer, Unanswerable
from vecinos.runtime.errors import InputError
from vecinos.runtime.notes import collecting
from vecinos.tables import RawTable, TableLike, open_table
from vecinos.tables.features import looks_like_codes

_MOST_COLUMNS = 200
_EXERCISE = {
    "A": [(1, 2), (2, 5), (3, 1), (3, 4), (5, 3), (8, 7)],
    "B": [(4, 7), (6, 5), (7, 8), (8, 3), (9, 6), (10, 8)],
}


def columns_of(source: TableLike) -> Answer:
    """The columns that can be an axis, those that can be the class, and which to start with."""
    with collecting() as notes:
        table = open_table(source)
        if (n_rows := len(table)) > MOST_POINTS:
            rows = np.random.default_rng(0).choice(n_rows, MOST_POINTS, replace=False)
            table = table.take(np.sort(rows))
        if len(table.names) > _MOST_COLUMNS:
            raise InputError(f"{table.source} has over {_MOST_COLUMNS} columns; keep fewer")
        numbers, labels, faults = _read_columns(table)
    if len(numbers) < 2:
        raise InputError("; ".join([f"{table.source} needs two columns of numbers", *faults[:1]]))
    target = _likeliest_target(table, numbers, labels)
    axes = sorted(numbers, key=lambda name: (name == target, looks_like_codes(table, name)))
    return {
        "name": table.path.name if table.path else "",
        "n_rows": n_rows,
        "numbers": [*numbers.items()],
        "labels": [*labels.items()],
        "chosen": [*axes[:2], target if target not in axes[:2] else None],
        "notes": [*map(str, notes), *faults],
        "digest": hashlib.sha256(repr((numbers, labels)).encode()).hexdigest(),
    }


def _read_columns(table: RawTable) -> tuple[Answer, Answer, list[str]]:
    """A column that cannot be read spoils no other."""
    numbers, labels, faults = {}, {}, []
    for name in table.plain_names:
        with suppress(InputError):
            if 0 < (cells := table.categories(name)).drop_nulls().n_unique() <= MOST_CLASSES:
                labels[name] = cells.to_list()
        try:
            if (column_type := table.learn(name)).kind == "number" and column_type.extent:
                if np.abs(column_type.extent).max() > LARGEST:
                    raise InputError(f"column {name!r} has numbers beyond {LARGEST:g}")
                numbers[name] = table.use(name, column_type).to_list()
        except InputError as error:
            faults.append(str(error))
    return numbers, labels, faults


def _likeliest_target(table: RawTable, numbers: Answer, labels: Answer) -> str | None:
    """The last column, as in the commands, or else the last that holds a few words."""
    words = [name for name in reversed(labels) if name not in numbers]
    candidates = [table.declared_target or table.names[-1], *words]
    return next((name for name in candidates if name in labels), None)


def uploaded(content: bytes, name: str) -> Answer:
    """As `columns_of`. The name is only shown: the content tells the format."""
    with TemporaryDirectory() as folder:
        path = Path(folder, Path(folder).name)
        path.write_bytes(content)

        def renamed(message: str) -> str:
            return message.replace(repr(str(path)), repr(name)).replace(repr(path.name), repr(name))

        try:
            columns = columns_of(path)
        except InputError as error:
            raise Unanswerable("bad_file", detail=renamed(str(error))) from None
    return columns | {"name": name, "notes": [*map(renamed, columns["notes"])]}


def built_in() -> dict[str, Answer]:
    exercise = [(point, label) for label, points in _EXERCISE.items() for point in points]
    moons, sides = datasets.make_moons(500, noise=0.2, random_state=0)
    is_flipped = np.random.default_rng(0).random(len(sides)) < 0.08
    centers = [(0, 0), (4.5, 0.5), (2, 4)]
    blobs = datasets.make_blobs(60, centers=centers, cluster_std=1.25, random_state=3)
    iris, wine = datasets.load_iris(), datasets.load_wine()
    return {
        "blobs": _lettered(*blobs),
        "exercise": _points(*zip(*exercise, strict=True)),
        "moons": _lettered(moons[:150], sides[:150]),
        "noisy": _lettered(moons, sides ^ is_flipped),
        "rings": _lettered(*datasets.make_circles(120, noise=0.1, factor=0.45, random_state=0)),
        "iris": _two_features(iris, [2, 3]),
        "wine": _two_features(wine, [0, 12]),
        "empty": _points([], []),
    }


def _points(X: Any, y: Any, axes: Any = ("x", "y")) -> Answer:
    return {"X": X, "y": y, "axes": axes}


def _lettered(X: Any, codes: Any) -> Answer:
    return _points(X.round(2), np.array(["A", "B", "C"])[codes])


def _two_features(bunch: Any, columns: list[int]) -> Answer:
    axes = [bunch.feature_names[at] for at in columns]
    return _points(bunch.data[:, columns], bunch.target_names[bunch.target], axes)
