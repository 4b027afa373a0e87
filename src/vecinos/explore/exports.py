"""What the page hands over: files of the points and the tables, and the Python that repeats it."""

from pathlib import Path
from pprint import pformat
from tempfile import TemporaryDirectory
from textwrap import indent

import polars as pl

from vecinos.explore import classification, steps
from vecinos.explore.questions import (
    CLASSIFIERS,
    ESTIMATORS,
    Answer,
    Question,
    Unanswerable,
    defaults,
)
from vecinos.tables import open_table, write_table
from vecinos.tables.wording import unique_names

_WIDTH = 88


def file(question: Question, name: str, suffix: str) -> bytes:
    with TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.{suffix}")
        write_table(open_table(_frame(question, name)), path)
        return path.read_bytes()


def _frame(question: Question, name: str) -> pl.DataFrame:
    job = question.job
    if name == "points":
        if not job.X:
            raise Unanswerable("no_points")
        names = unique_names(question.columns)
        return pl.DataFrame(dict(zip(names, [*job.points.T, job.y], strict=True)))
    if job.method not in CLASSIFIERS:
        lists = pl.selectors.by_dtype(pl.List(pl.Int64), pl.List(pl.Float64), pl.List(pl.String))
        return steps.run(job).table.with_columns(lists.cast(pl.List(pl.String)).list.join(", "))
    explanation = classification.fitted(job).explain([question.query])
    frame: pl.DataFrame = explanation.totals() if name == "totals" else explanation.to_frame()
    return frame


def python(question: Question) -> Answer:
    """A script that prints the page's tables. Every value goes in as its `repr`."""
    job = question.job
    kind = type(job.estimator(*ESTIMATORS))
    usual = defaults(kind) | {"n_neighbors": None}  # k is always worth showing
    changed = {name: it for name, it in job.parameters.items() if it != usual[name]}
    arguments = "".join(f"    {name}={value!r},\n" for name, value in changed.items())
    data = {"X": [*map(list, job.X)]} | ({} if job.method == "kmeans" else {"y": job.y})
    if job.method in CLASSIFIERS:
        work = f"explanation = model.fit(X, y).explain([{list(question.query)}])"
        tables = ["explanation.to_frame()", "explanation.totals()"]
    else:
        work = f"steps = vecinos.trace(model, {', '.join(data)})"
        tables = [f"steps.filter(step={min(question.step, steps.run(job).table['step'][-1])})"]
    lines = [
        "import polars as pl\nimport vecinos\n",
        *map(_assignment, data, data.values()),
        f"model = vecinos.{kind.__name__}(\n{arguments})",
        work,
        "with pl.Config(tbl_rows=-1, tbl_cols=-1):",
        *(f"    print({table})" for table in tables),
    ]
    return {"code": "\n".join(lines) + "\n"}


def _assignment(name: str, values: object) -> str:
    items = pformat(values, width=_WIDTH, compact=True)[1:-1]
    return f"{name} = [\n{indent(f' {items}', '   ')},\n]\n"
