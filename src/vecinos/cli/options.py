"""The options that commands share, each declared once, in groups.

A command takes a whole group by having a field of its type. Where a field stands for an argument
of the library it has that argument's name, and None leaves the library's default in force.
"""

from dataclasses import dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, dataclass_transform

import typer

if TYPE_CHECKING:
    from vecinos.tables import Table

T = TypeVar("T")


@dataclass_transform(frozen_default=True, kw_only_default=True)
def options(group: type[T]) -> type[T]:
    """Make a class of annotated fields a command, or a group of options."""
    return dataclass(frozen=True, kw_only=True)(group)


def given(group: Any) -> dict[str, Any]:
    """The options of a group that the user has set."""
    values = {field.name: getattr(group, field.name) for field in fields(group)}
    return {name: value for name, value in values.items() if value is not None}


def flag(name: str) -> str:
    return f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"


def keyword(text: str | None) -> str | None:
    """A name of the library's, whatever its case and with - for _."""
    return text and (text.strip().lower().replace("-", "_") if text.strip()[:1].isalpha() else text)


def option(heading: str, names: str, metavar: str | None, text: str, **settings: Any) -> Any:
    """An option for the section of the help with this heading. A switch has no `metavar`."""
    return typer.Option(
        *names.split(), metavar=metavar, help=text, rich_help_panel=heading, **settings
    )


def argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text, show_default=False)


reading_option = partial(option, "Reading the table (needed only where a file is ambiguous)")
columns_option = partial(option, "Columns")
text_option = partial(option, "Text")
ratings_option = partial(option, "Ratings")
distance_option = partial(option, "Distance")
rule_option = partial(option, "Rule")
rejection_option = partial(option, "Rejection (answer only when sure)")
selection_option = partial(option, "Selection")
evaluation_option = partial(option, "Evaluation")
output_option = partial(option, "Output")

Text = str | None
Texts = list[str] | None

File = Annotated[str, argument("FILE", "A table, or - for standard input.")]
Train = Annotated[str, argument("TRAIN", "The table to learn from, or - for standard input.")]
New = Annotated[Text, argument("NEW", "A table to predict, with columns of the same names.")]
NewSheet = Annotated[
    Text, reading_option("--new-sheet", "NAME", "The sheet to predict: in NEW, or else in TRAIN.")
]
Seed = Annotated[
    int, option("Options", "--seed", "N", "Fixes every random choice.", min=0, max=2**32 - 1)
]
Scheduler = Annotated[
    Text,
    option(
        "Options",
        "--scheduler",
        "ADDRESS",
        "Work on a Dask cluster, or on local to start one here. The table is then a folder of "
        "numeric Parquet files.",
    ),
]
Folds = Annotated[
    int | None,
    evaluation_option(
        "--folds", "N", "Folds of the cross-validation; 0 skips it. [default: 10]", min=0
    ),
]
NoScale = Annotated[bool, distance_option("--no-scale", None, "Use the numbers as they are.")]
Explain = Annotated[
    bool,
    output_option("--explain", None, "Add each prediction's neighbours and support to the table."),
]
Probabilities = Annotated[
    bool, output_option("--probabilities", None, "Add each class's probability to the table.")
]
Ranges = Annotated[
    bool, output_option("--ranges", None, "Add a range, low to high, to each predicted number.")
]
Importance = Annotated[
    bool, evaluation_option("--importance", None, "Show which columns matter. A report does too.")
]

METHODS_HELP = (
    "Editing: wilson, repeated, allknn, relabel, reject, holdout, multiedit. Condensing: hart, "
    "reduced, selective, ib2, ib3, fcnn, drop3. Arguments follow colons: wilson:k=5."
)


@options
class Reading:
    """The keywords of `read_table`."""

    delimiter: Annotated[Text, reading_option("--delimiter", "CHAR", "Or tab, or space.")] = None
    decimal: Annotated[Text, reading_option("--decimal", "MARK", "The decimal mark: . or ,")] = None
    header: Annotated[
        bool | None,
        reading_option("--header/--no-header", None, "Whether the first row holds names."),
    ] = None
    skip_rows: Annotated[
        int | None, reading_option("--skip-rows", "N", "Lines above the table.")
    ] = None
    encoding: Annotated[Text, reading_option("--encoding", "NAME", "Such as cp1250.")] = None
    sheet: Annotated[
        Text, reading_option("--sheet", "NAME", "A workbook's sheet, or its number.")
    ] = None
    missing: Annotated[
        Texts,
        reading_option("--missing", "WORD", "Marks a missing value, as ? does. Repeatable."),
    ] = None
    categorical: Annotated[
        Texts, reading_option("--categorical", "COLS", "Columns whose numbers are codes.")
    ] = None
    date_order: Annotated[Text, reading_option("--date-order", "ORDER", "dmy, mdy or ymd.")] = None
    merge_spellings: Annotated[
        bool | None,
        reading_option(
            "--merge-spellings/--keep-spellings",
            None,
            "Whether Sí, SI and si are one category. [default: if the variants are strays]",
        ),
    ] = None
    skip_totals: Annotated[
        bool | None,
        reading_option(
            "--skip-totals/--keep-totals",
            None,
            "Whether rows called Total are skipped. [default: if they are sums of others]",
        ),
    ] = None

    def table(self, path: str) -> "Table":
        """The table of a file, read when first used: new data is read against a model's columns."""
        from vecinos.tables import ReadOptions, Table

        return Table(path, ReadOptions(**given(self)))


@options
class Features:
    ignore: Annotated[
        Texts, columns_option("--ignore", "COLS", "Columns to leave out, such as name,3-5.")
    ] = None
    features: Annotated[Texts, columns_option("--features", "COLS", "Use only these.")] = None
    keep: Annotated[
        Texts,
        columns_option("--keep", "COLS", "Use these columns though they look like ids or text."),
    ] = None


@options
class Columns(Features):
    target: Annotated[
        Text,
        columns_option(
            "--target -t",
            "COL",
            "The column to learn: a name or a position from 1. [default: the last]",
        ),
    ] = None
    group: Annotated[
        Text, columns_option("--group", "COL", "Rows that share this value stay in one fold.")
    ] = None
    id: Annotated[
        Text, columns_option("--id", "COL", "Names each row in explanations, and is no feature.")
    ] = None
    blank_label: Annotated[
        Text, columns_option("--blank-label", "WORD", "The class of rows with an empty target.")
    ] = None


@options
class Wording:
    text: Annotated[Text, text_option("--text", "COL", "A column of documents to compare.")] = None
    model: Annotated[
        Text,
        text_option(
            "--model",
            "NAME",
            "Compare meanings, with an embedding model: default, a Hugging Face name or a folder. "
            "Without it, spellings are compared.",
        ),
    ] = None


@options
class RatingColumns:
    columns: Annotated[
        Texts,
        ratings_option(
            "--columns", "COLS", "USER,ITEM or USER,ITEM,RATING. [default: by name, or in order]"
        ),
    ] = None
    min_rating: Annotated[
        float | None,
        ratings_option(
            "--min-rating", "R", "The lowest that is a like. [default: over half the highest]"
        ),
    ] = None


@options
class Distance:
    metric: Annotated[
        Text,
        distance_option(
            "--metric",
            "NAME",
            "euclidean, manhattan, chebyshev, minkowski, cosine, mahalanobis, haversine, hamming, "
            "gower, heom, hvdm or any other of the library's. [default: euclidean, or a mixed "
            "distance if there are categories or missing values]",
            callback=keyword,
        ),
    ] = None
    p: Annotated[float | None, distance_option("-p", "POWER", "The power of minkowski.")] = None
    feature_weights: Annotated[
        Text,
        distance_option(
            "--feature-weights",
            "WEIGHTS",
            "mutual_info, levels, a number for each feature, or a list such as age=2,sex=0.5.",
        ),
    ] = None
    no_scale: NoScale = False


@options
class Neighbours:
    k: Annotated[
        Text,
        rule_option(
            "-k --n-neighbors",
            "K",
            "Neighbours: a number, sqrt, loo (the best by leave-one-out), or numbers to choose "
            "from, such as 1,15,51 or 1-30. [default: loo]",
            callback=keyword,
        ),
    ] = None
    weights: Annotated[
        Text,
        rule_option(
            "--weights",
            "NAME",
            "uniform, distance, inverse_square, rank, dudani, or numbers by rank such as 3,2,1. "
            "[default: uniform]",
            callback=keyword,
        ),
    ] = None
    ties: Annotated[
        bool | None,
        rule_option(
            "--ties/--no-ties", None, "Count every row as near as the k-th. [default: ties]"
        ),
    ] = None
    sample_weight: Annotated[
        Text, columns_option("--sample-weight", "COL", "A column with each row's weight in a vote.")
    ] = None


@options
class Vote:
    rule: Annotated[
        Text,
        rule_option(
            "--rule",
            "NAME",
            "vote, mean_distance, class_mean_distance or minimum_distance. [default: vote]",
            callback=keyword,
        ),
    ] = None
    prototype: Annotated[
        Text,
        rule_option(
            "--prototype",
            "NAME",
            "Stands for a class under minimum_distance: nearest_to_mean, mean or medoid.",
            callback=keyword,
        ),
    ] = None
    tie_break: Annotated[
        Text,
        rule_option(
            "--tie-break",
            "NAME",
            "mean_distance, nearest, rarest, first or random. [default: mean_distance]",
            callback=keyword,
        ),
    ] = None
    class_weight: Annotated[
        Text,
        rule_option(
            "--class-weight",
            "WEIGHTS",
            "The cost of missing each class: balanced, or a list such as bad=5,good=1.",
        ),
    ] = None


@options
class Rejection:
    min_votes: Annotated[
        Text,
        rejection_option(
            "--min-votes", "N", "The winner's neighbours, or majority.", callback=keyword
        ),
    ] = None
    min_margin: Annotated[
        int | None, rejection_option("--min-margin", "N", "Its lead over the runner-up.", min=0)
    ] = None
    min_share: Annotated[
        float | None,
        rejection_option("--min-share", "SHARE", "Its share of the vote.", min=0, max=1),
    ] = None
    max_distance: Annotated[
        float | None,
        rejection_option("--max-distance", "D", "The farthest a nearest row may be.", min=0),
    ] = None
    false_accept_rate: Annotated[
        float | None,
        rejection_option(
            "--false-accept-rate",
            "SHARE",
            "Choose --max-distance so that this share of rows of unknown classes is answered.",
            min=0,
            max=1,
        ),
    ] = None
    false_reject_rate: Annotated[
        float | None,
        rejection_option(
            "--false-reject-rate",
            "SHARE",
            "Or choose it so that this share of rows of known classes gets no answer.",
            min=0,
            max=1,
        ),
    ] = None
    reject_label: Annotated[
        Text,
        rejection_option("--reject-label", "WORD", "Written for no answer. [default: rejected]"),
    ] = None


@options
class Selection:
    protect: Annotated[
        Texts, selection_option("--protect", "CLASSES", "Classes whose rows are all kept.")
    ] = None
    shuffle: Annotated[
        bool,
        selection_option("--shuffle", None, "Visit the rows in random order, where order matters."),
    ] = False


@options
class Printing:
    """Every command has a field `output` of this type or of a subclass."""

    json: Annotated[
        bool, output_option("--json", None, "Print one JSON object and nothing else.")
    ] = False


@options
class TableOutput(Printing):
    table: Annotated[
        Text,
        output_option(
            "-o --output", "FILE", "Write a .csv, .xlsx or .parquet; - is standard output."
        ),
    ] = None


@options
class Matches(TableOutput):
    save: Annotated[
        Text, output_option("--save", "MODEL", "Save a file to give in place of the input.")
    ] = None


@options
class Reporting(Printing):
    report: Annotated[
        Text, output_option("--report", "FILE.html", "Write a page with pictures.")
    ] = None
    figures: Annotated[
        Text, output_option("--figures", "NAME.png", "Write each picture to a file, .png or .svg.")
    ] = None


@options
class Outputs(Reporting, TableOutput):
    save: Annotated[
        Text, output_option("--save", "MODEL", "Save the model for vecinos predict.")
    ] = None
    plot: Annotated[
        Texts,
        output_option(
            "--plot", "COLS", "The report's two axes. [default: two principal components]"
        ),
    ] = None
