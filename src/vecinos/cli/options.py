"""The options that commands share, each declared once, in groups.

A command takes a group by deriving from it. A field has the name of the library's keyword that it
stands for, which is all that passes it on. None leaves the library's default in force.
"""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import TYPE_CHECKING, Any, TypeVar, dataclass_transform

import typer

from vecinos.cli import values

if TYPE_CHECKING:
    from vecinos.tables import Table

Group = TypeVar("Group", bound=type)
Text = str | None
Texts = list[str] | None

METHODS_HELP = (
    "Editing: wilson, repeated, allknn, relabel, reject, holdout, multiedit. Condensing: hart, "
    "reduced, selective, ib2, ib3, fcnn, drop3. Arguments follow colons: wilson:k=5."
)
READING = "Reading the table (needed only where a file is ambiguous)"


@dataclass_transform(kw_only_default=True)
def group(heading: str) -> Callable[[Group], Group]:
    """Make a class a group of options. Those that have no heading in the help get this one."""

    def declare(options: Group) -> Group:
        for declared in vars(options).values():
            if isinstance(declared, typer.models.OptionInfo):
                declared.rich_help_panel = declared.rich_help_panel or heading
        dataclass(kw_only=True)(options)
        return options

    return declare


def option(
    usage: str,
    text: str,
    default: Any = None,
    *,
    parse: Callable[[Any, str], Any] | None = None,
    heading: str | None = None,
    **limits: Any,
) -> Any:
    """`usage` has its flags, and then what to call its value, unless it is a switch."""
    flags = [word for word in usage.split() if word.startswith("-")]
    metavar = None if usage.endswith(flags[-1]) else usage.split()[-1]

    def parsed(value: Any) -> Any:
        return parse(value, flags[0]) if parse and value is not None else value

    shown: Any = {"metavar": metavar, "help": text, "rich_help_panel": heading}
    return typer.Option(default, *flags, callback=parsed if parse else None, **shown, **limits)


def argument(metavar: str, text: str, default: Any = ...) -> Any:
    return typer.Argument(default, metavar=metavar, help=text, show_default=False)


def keywords(args: Any, callee: Callable[..., Any]) -> dict[str, Any]:
    """The options that the user has set, among the keyword-only arguments of a callable."""
    takes = [
        name for name, its in signature(callee).parameters.items() if its.kind == its.KEYWORD_ONLY
    ]
    given = {name: getattr(args, name, None) for name in takes}
    if callee is not ReadingFlags:
        given.pop("categorical", None)  # the reader has applied it
    return {name: value for name, value in given.items() if value is not None}


@group(READING)
class ReadingFlags:
    """The keywords of `read_table`."""

    delimiter: Text = option("--delimiter CHAR", "Or tab, or space.")
    decimal: Text = option("--decimal MARK", "The decimal mark: . or ,")
    header: bool | None = option("--header/--no-header", "Whether the first row holds names.")
    skip_rows: int | None = option("--skip-rows N", "Lines above the table.")
    encoding: Text = option("--encoding NAME", "Such as cp1250.")
    sheet: Text = option("--sheet NAME", "A workbook's sheet, or its number.")
    missing: Texts = option("--missing WORD", "Marks a missing value, as ? does. Repeatable.")
    categorical: Texts = option("--categorical COLS", "Columns whose numbers are codes.")
    date_order: Text = option("--date-order ORDER", "dmy, mdy or ymd.")
    merge_spellings: bool | None = option(
        "--merge-spellings/--keep-spellings",
        "Whether Sí, SI and si are one category. [default: if the variants are rare]",
    )
    skip_totals: bool | None = option(
        "--skip-totals/--keep-totals",
        "Whether rows called Total are skipped. [default: if they are sums of others]",
    )

    def read(self, path: str, **changes: Any) -> "Table":
        """The table of a file, read when first used: new data is read against a model's columns."""
        from vecinos.tables import ReadOptions, Table

        return Table(path, ReadOptions(**keywords(self, ReadingFlags) | changes))


@group("Columns")
class Features:
    ignore: Texts = option("--ignore COLS", "Columns to leave out, such as name,3-5.")
    features: Texts = option("--features COLS", "Use only these.")
    keep: Texts = option("--keep COLS", "Use these columns though they look like ids or text.")


@group("Columns")
class Targeting(Features):
    target: Text = option(
        "--target -t COL", "The column to learn: a name or a position from 1. [default: the last]"
    )
    group: Text = option("--group COL", "Rows that share this value stay in one fold.")
    id: Text = option("--id COL", "Names each row in explanations, and is no feature.")
    blank_label: Text = option("--blank-label WORD", "The class of rows with an empty target.")


@group("Text")
class Wording:
    text: Text = option("--text COL", "A column of documents to compare.")
    text_model: Text = option(
        "--model NAME",
        "Compare meanings, with an embedding model: default, a Hugging Face name or a folder. "
        "Without it, spellings are compared.",
    )


@group("Distance")
class Scaling:
    scale: bool = option("--no-scale", "Use the numbers as they are.", False, parse=values.negation)


@group("Distance")
class Measuring(Scaling):
    metric: Text = option(
        "--metric NAME",
        "euclidean, manhattan, chebyshev, minkowski, cosine, mahalanobis, haversine, hamming, "
        "gower, heom, hvdm or any other of the library's. [default: euclidean, or a mixed "
        "distance if there are categories or missing values]",
        parse=values.keyword,
    )
    p: float | None = option("-p POWER", "The power of minkowski.")
    feature_weights: Text = option(
        "--feature-weights WEIGHTS",
        "mutual_info, levels, a number for each feature, or a list such as age=2,sex=0.5.",
        parse=values.weights,
    )


@group("Rule")
class Weighing:
    n_neighbors: Text = option(
        "-k --n-neighbors K",
        "Neighbours: a number, sqrt, loo (the best by leave-one-out), or numbers to choose "
        "from, such as 1,15,51 or 1-30. Like any option of the rule or the distance, it gives a "
        "classical rule in place of the learned one. [default: loo]",
        parse=values.counts,
    )
    weights: Text = option(
        "--weights NAME",
        "uniform, distance, inverse_square, rank, dudani, or numbers by rank such as 3,2,1. "
        "[default: uniform]",
        parse=values.weights,
    )
    include_ties: bool | None = option(
        "--ties/--no-ties", "Count every row as near as the k-th. [default: ties]"
    )
    sample_weight: Text = option(
        "--sample-weight COL", "A column with each row's weight in a vote.", heading="Columns"
    )


@group("Rule")
class Electing:
    rule: Text = option(
        "--rule NAME",
        "vote, mean_distance, class_mean_distance or minimum_distance. [default: vote]",
        parse=values.keyword,
    )
    prototype: Text = option(
        "--prototype NAME",
        "Stands for a class under minimum_distance: nearest_to_mean, mean or medoid.",
        parse=values.keyword,
    )
    tie_break: Text = option(
        "--tie-break NAME",
        "mean_distance, nearest, rarest, first or random. [default: mean_distance]",
        parse=values.keyword,
    )
    class_weight: Text = option(
        "--class-weight WEIGHTS",
        "The cost of missing each class: balanced, or a list such as bad=5,good=1.",
        parse=values.weights,
    )


@group("Rejection (answer only when sure)")
class Rejecting:
    min_votes: Text = option(
        "--min-votes N", "The winner's neighbours, or majority.", parse=values.votes
    )
    min_margin: int | None = option("--min-margin N", "Its lead over the runner-up.", min=0)
    min_share: float | None = option("--min-share SHARE", "Its share of the vote.", min=0, max=1)
    max_distance: float | None = option(
        "--max-distance D", "The farthest a nearest row may be.", min=0
    )
    false_accept_rate: float | None = option(
        "--false-accept-rate SHARE",
        "Choose --max-distance so that this share of rows of unknown classes is answered.",
        min=0,
        max=1,
    )
    false_reject_rate: float | None = option(
        "--false-reject-rate SHARE",
        "Or choose it so that this share of rows of known classes gets no answer.",
        min=0,
        max=1,
    )
    reject_label: Text = option("--reject-label WORD", "Written for no answer. [default: rejected]")


@group("Selection")
class Selecting:
    protect: Texts = option("--protect CLASSES", "Classes whose rows are all kept.")
    shuffle: bool = option(
        "--shuffle", "Visit the rows in random order, where order matters.", False
    )


@group("Evaluation")
class Folds:
    time: Text = option(
        "--time COL",
        "Test on later rows only; none shuffles them. [default: dates that the rows follow]",
        parse=values.column_or_none,
    )
    cv: int | None = option(
        "--folds N", "Folds of the cross-validation; 0 skips it. [default: 10]", min=0
    )


@group("Options")
class Seed:
    random_state: int = option("--seed N", "Fixes every random choice.", 0, min=0, max=2**32 - 1)


@group("Options")
class Scheduler:
    scheduler: Text = option(
        "--scheduler ADDRESS",
        "Work on a Dask cluster, or on local to start one here. The table is then a folder of "
        "numeric Parquet files.",
    )


@group("Output")
class Printing:
    """Every command has it."""

    json: bool = option("--json", "Print one JSON object and nothing else.", False)


@group("Output")
class Writing(Printing):
    output: Text = option(
        "-o --output FILE", "Write a .csv, .xlsx or .parquet; - is standard output."
    )


@group("Output")
class Reporting(Printing):
    report: Text = option("--report FILE.html", "Write a page with pictures.")
    figures: Text = option("--figures NAME.png", "Write each picture to a file, .png or .svg.")


@group("Output")
class Learning(Seed, ReadingFlags, Reporting, Writing):
    """What the commands that fit a model share."""

    save: Text = option("--save MODEL", "Save the model for vecinos predict.")
    plot: Texts = option(
        "--plot COLS", "The report's two axes. [default: two principal components]"
    )


@group("Output")
class Asking(ReadingFlags, Writing):
    """What `search` and `recommend` share."""

    n: int | None = option("-k K", "How many to find. [default: 10]", min=1, heading="Question")
    save: Text = option("--save MODEL", "Save a file to give in place of the input.")


@group("Output")
class Explaining:
    explain: bool = option(
        "--explain", "Add each prediction's neighbours and support to the table.", False
    )


@group("Output")
class Working:
    worked: bool = option("--worked", "Print the calculation, as it is done by hand.", False)
    workbook: Text = option("--workbook FILE.xlsx", "Write the tables of --worked there.")


@group("Output")
class Probabilities:
    probabilities: bool = option(
        "--probabilities", "Add each class's probability to the table.", False
    )


@group("Output")
class Ranges:
    ranges: bool = option("--ranges", "Add a range, low to high, to each predicted number.", False)


@group("Evaluation")
class Testing(Working, Explaining, Learning, Folds, Measuring, Weighing, Targeting):
    """What `classify` and `regress` share."""

    file: str = argument("TRAIN", "The table to learn from, or - for standard input.")
    test: Text = argument("NEW", "A table to predict, with columns of the same names.", None)
    importance: bool = option(
        "--importance", "Show which columns matter. A report does too.", False
    )
    new_sheet: Text = option(
        "--new-sheet NAME", "The sheet to predict: in NEW, or else in TRAIN.", heading=READING
    )
