"""What each command takes. A class's docstring is the command's help."""

from collections.abc import Callable
from functools import partial
from typing import dataclass_transform

from vecinos.cli import options, values
from vecinos.cli.options import METHODS_HELP, Group, Text, Texts, argument, group, option

_FILE = "A table, or - for standard input."
_SELECTORS_K = "Neighbours, for the methods that take them."

COMMANDS: dict[type, str] = {}  # each with the module of its function, in the order of the help


@dataclass_transform(kw_only_default=True)
def command(heading: str, module: str = "tables") -> Callable[[Group], Group]:
    """Make a `group` a command. Its module is imported only once its arguments have parsed."""

    def declare(arguments: Group) -> Group:
        COMMANDS[arguments] = module
        return group(heading)(arguments)

    return declare


@command("Output", "demo")
class DemoArgs(options.Writing):
    """See it all on a bundled table of penguins.

    With -o, write a copy of that table to try things on, and do nothing else.
    """


@command("Selection")
class ClassifyArgs(
    options.Scheduler,
    options.Probabilities,
    options.Selecting,
    options.Rejecting,
    options.Electing,
    options.Wording,
    options.Testing,
):
    """Learn a column of classes, and test or predict it.

    With TRAIN alone, cross-validate. With NEW, predict its rows, and score them if they have
    labels. The table gains a column, prediction.
    """

    select: Texts = option(
        "--select METHODS", f"Learn from the rows that these keep. {METHODS_HELP}"
    )


@command("Output")
class RegressArgs(options.Ranges, options.Testing):
    """Learn a column of numbers, and test or predict it.

    With TRAIN alone, cross-validate. With NEW, predict its rows, and score them if they have
    values. The table gains a column, prediction.
    """


@command("Selection")
class SelectArgs(
    options.Working,
    options.Learning,
    options.Measuring,
    options.Selecting,
    options.Wording,
    options.Targeting,
):
    """Drop mislabelled or redundant rows.

    Editing drops noise and overlap. Condensing keeps only what 1-NN needs.
    """

    file: str = argument("FILE", _FILE)
    select: Texts = option(
        "--method -m METHODS", f"Applied in turn. {METHODS_HELP} [default: wilson,hart]"
    )
    n_neighbors: int | None = option("-k --n-neighbors K", _SELECTORS_K, min=1)
    dropped: Text = option(
        "--dropped FILE", "Write the dropped rows here, each with its reason.", heading="Output"
    )


@command("Selection")
class CompareArgs(
    options.Seed,
    options.ReadingFlags,
    options.Reporting,
    options.Folds,
    options.Measuring,
    options.Selecting,
    options.Targeting,
):
    """Compare selection methods by accuracy and size.

    Each method selects inside each training fold, and 1-NN on what it keeps is tested on the rest.
    """

    file: str = argument("FILE", _FILE)
    methods: Texts = option(
        "--method -m METHODS",
        f"The alternatives; + chains them, as in drop3,wilson+hart. {METHODS_HELP}",
    )
    n_neighbors: int | None = option("-k --n-neighbors K", _SELECTORS_K, min=1)


@command("Clustering")
class ClusterArgs(
    options.Scheduler,
    options.Working,
    options.Learning,
    options.Scaling,
    options.Wording,
    options.Features,
):
    """Group similar rows by k-means.

    The table gains two columns: cluster, and the distance to its centre.
    """

    file: str = argument("FILE", _FILE)
    n_clusters: Text = option(
        "-k --n-clusters K",
        "Clusters: a number, or numbers to choose from, such as 2-10. [default: the best by "
        "silhouette]",
        parse=partial(values.counts, words=("auto",)),
    )
    init: Text = option(
        "--init NAME", "k-means++, random, or a file of centres. [default: k-means++]"
    )
    centers: Texts = option(
        "--centre --center X,Y", "A starting centre, in the table's units. Repeatable."
    )
    n_init: int | None = option("--n-init N", "Restarts.", min=1)
    max_iter: int | None = option("--max-iter N", "The most steps in a run. [default: 300]", min=1)
    tol: float | None = option(
        "--tol T",
        "Stop once squared moves sum to under T times the mean variance. [default: 0.0001]",
        min=0,
    )
    refine: bool | None = option(
        "--refine/--no-refine",
        "Move centres out of local minima. [default: refine, unless they are given]",
    )
    target: Text = option(
        "--target -t COL", "Known classes, to leave out and compare with.", heading="Columns"
    )
    metric: Text = option(
        "--metric NAME", "euclidean or cosine.", parse=values.keyword, heading="Distance"
    )


@command("Columns")
class AuditArgs(options.ReadingFlags, options.Reporting, options.Writing, options.Features):
    """List duplicates, outliers, doubtful labels and leaking columns.

    With -o, write a table with a row for each finding.
    """

    file: str = argument("FILE", _FILE)
    target: Text = option("--target -t COL", "What a model would learn: check it too.")
    text: Text = option("--text COL", "Compare these documents alone.")
    against: Text = option(
        "--against FILE", "A test table: list the rows that it shares.", heading="Question"
    )


@command("Options")
class FillArgs(
    options.Seed, options.ReadingFlags, options.Reporting, options.Writing, options.Features
):
    """Fill empty cells from the nearest rows.

    That is tested on cells held out. The table gains a column, filled, that names the cells filled
    in each row.
    """

    file: str = argument("FILE", _FILE)
    n_neighbors: int = option("-k --n-neighbors K", "Rows to fill from.", 5, min=1)
    target: Text = option(
        "--target -t COL",
        "What a model would learn: fill nothing from it. [default: the last]",
        heading="Columns",
    )


@command("Output")
class PredictArgs(
    options.ReadingFlags, options.Ranges, options.Probabilities, options.Explaining, options.Writing
):
    """Apply a saved model to new rows."""

    file: str = argument("MODEL", "A file written by --save.")
    test: str = argument("NEW", "The table to predict, or - for standard input.")


@command("Question", "search")
class SearchArgs(options.Asking, options.Measuring, options.Features, options.Wording):
    """Find the documents, vectors or rows most like a query."""

    file: str = argument("FILE", "A table, a folder of documents, or a file written by --save.")
    query: Texts = option("--query -q TEXT", "Words, or a row's values: 5.1,3.5. Repeatable.")
    like: Texts = option("--like ROW", "A row's id or number from 1, or a file's name. Repeatable.")
    queries: Text = option("--queries FILE", "A table of queries, or a .txt with one a line.")
    id: Text = option("--id COL", "The column that tells rows apart, where --like looks.")
    where: Texts = option(
        "--where COL=VALUE",
        "Search only the rows with this value. Repeatable: any value given for each column.",
    )
    min_score: float | None = option("--min-score S", "The lowest score of a document.")
    max_distance: float | None = option("--max-distance D", "The farthest vector or row.")
    exclude_self: bool = option(
        "--exclude-self", "No row of --queries finds itself in the index.", False
    )
    sync: Text = option(
        "--sync FOLDER", "First bring the saved index FILE up to date with a folder, or make it."
    )
    hybrid: bool | None = option(
        "--hybrid/--no-hybrid",
        "Beside --model, count the query's own words too. [default: in a folder]",
        heading="Columns",
    )
    vectors: Text = option(
        "--vectors COL", "A column of vectors to compare, by cosine.", heading="Columns"
    )


@group("Ratings")
class _Ratings:
    columns: Texts = option(
        "--columns COLS", "USER,ITEM or USER,ITEM,RATING. [default: by name, or in order]"
    )
    min_rating: float | None = option(
        "--min-rating R", "The lowest that is a like. [default: over half the highest]"
    )
    titles: Text = option("--titles FILE", "A table of items and their titles.")


@command("Question", "recommend")
class RecommendArgs(options.Seed, options.Asking, _Ratings):
    """Suggest items from what users like."""

    file: str = argument("RATINGS", "A table of user, item and any rating, or a file from --save.")
    user: Texts = option("--user ID", "Suggest new items to this user. Repeatable.")
    item: Texts = option(
        "--item ID",
        "Find the items like this one, by id or title. Repeated, suggest items to someone who "
        "likes them all.",
    )
    likes: Texts = option("--likes ID", "Suggest items to a new user who likes this. Repeatable.")
    popular: bool = option("--popular", "The most liked items.", False)
    all: bool = option("--all", "Suggest to everyone, with -o.", False)
    evaluate: bool = option(
        "--evaluate", "Hide a like of each user, and count those found again.", False
    )
    among: Text = option("--among FILE", "Give only the items in this table or list.")


@command("Options", "explore")
class ExploreArgs(options.Printing, options.ReadingFlags):
    """Move points on a page, and watch the methods at work."""

    file: Text = argument("[FILE]", "A table to take two columns and a class from.", None)
    port: int | None = option("--port N", "Where to listen. [default: 8750, or any free one]")
    browser: bool = option("--browser/--no-browser", "Whether to open the page.", True)
    language: str = option("--language CODE", "en or es.", "en")


@command("Output", "warmup")
class WarmupArgs(options.Printing):
    """Compile the common jobs now, for an image or a shared install."""


def name_of(arguments: type) -> str:
    return arguments.__name__.removesuffix("Args").lower()
