"""What each command takes. A class's docstring is the command's help."""

from functools import partial
from typing import Annotated

from vecinos.cli.options import (
    METHODS_HELP,
    Columns,
    Distance,
    Explain,
    Features,
    File,
    Folds,
    Importance,
    Matches,
    Neighbours,
    New,
    NewSheet,
    NoScale,
    Outputs,
    Printing,
    Probabilities,
    Ranges,
    RatingColumns,
    Reading,
    Rejection,
    Reporting,
    Scheduler,
    Seed,
    Selection,
    TableOutput,
    Text,
    Texts,
    Train,
    Vote,
    Wording,
    argument,
    columns_option,
    distance_option,
    keyword,
    option,
    options,
    output_option,
    selection_option,
)

_clustering_option = partial(option, "Clustering")
_question_option = partial(option, "Question")

_HowMany = Annotated[
    int | None, _question_option("-k", "K", "How many to find. [default: 10]", min=1)
]
_SelectorK = Annotated[
    int | None,
    selection_option("-k --n-neighbors", "K", "Neighbours, for the methods that take them.", min=1),
]


@options
class Demo:
    """See it all on a bundled table of penguins.

    With -o, write a copy of that table to try things on, and do nothing else.
    """

    output: TableOutput


@options
class Classify:
    """Learn a column of classes, and test or predict it.

    With TRAIN alone, cross-validate. With NEW, predict its rows, and score them if they have
    labels. The table gains a column, prediction.
    """

    train: Train
    new: New = None
    columns: Columns
    wording: Wording
    neighbours: Neighbours
    vote: Vote
    distance: Distance
    rejection: Rejection
    select: Annotated[
        Texts,
        selection_option(
            "--select", "METHODS", f"Learn from the rows that these keep. {METHODS_HELP}"
        ),
    ] = None
    selection: Selection
    folds: Folds = None
    importance: Importance = False
    output: Outputs
    explain: Explain = False
    probabilities: Probabilities = False
    reading: Reading
    new_sheet: NewSheet = None
    seed: Seed = 0
    scheduler: Scheduler = None


@options
class Regress:
    """Learn a column of numbers, and test or predict it.

    With TRAIN alone, cross-validate. With NEW, predict its rows, and score them if they have
    values. The table gains a column, prediction.
    """

    train: Train
    new: New = None
    columns: Columns
    neighbours: Neighbours
    distance: Distance
    folds: Folds = None
    importance: Importance = False
    output: Outputs
    explain: Explain = False
    ranges: Ranges = False
    reading: Reading
    new_sheet: NewSheet = None
    seed: Seed = 0


@options
class Select:
    """Drop mislabelled or redundant rows.

    Editing drops noise and overlap. Condensing keeps only what 1-NN needs.
    """

    file: File
    columns: Columns
    wording: Wording
    method: Annotated[
        Texts,
        selection_option(
            "--method -m", "METHODS", f"Applied in turn. {METHODS_HELP} [default: wilson,hart]"
        ),
    ] = None
    k: _SelectorK = None
    selection: Selection
    distance: Distance
    dropped: Annotated[
        Text,
        output_option("--dropped", "FILE", "Write the dropped rows here, each with its reason."),
    ] = None
    output: Outputs
    reading: Reading
    seed: Seed = 0


@options
class Compare:
    """Compare selection methods by accuracy and size.

    Each method selects inside each training fold, and 1-NN on what it keeps is tested on the rest.
    """

    file: File
    columns: Columns
    method: Annotated[
        Texts,
        selection_option(
            "--method -m",
            "METHODS",
            f"The rivals; + chains them, as in drop3,wilson+hart. {METHODS_HELP}",
        ),
    ] = None
    k: _SelectorK = None
    selection: Selection
    distance: Distance
    folds: Folds = None
    output: Reporting
    reading: Reading
    seed: Seed = 0


@options
class Cluster:
    """Group similar rows by k-means.

    The table gains two columns: cluster, and the distance to its centre.
    """

    file: File
    k: Annotated[
        Text,
        _clustering_option(
            "-k --n-clusters",
            "K",
            "Clusters: a number, or numbers to choose from, such as 2-10. [default: the best "
            "by silhouette]",
        ),
    ] = None
    init: Annotated[
        Text,
        _clustering_option(
            "--init", "NAME", "k-means++, random, or a file of centres. [default: k-means++]"
        ),
    ] = None
    centre: Annotated[
        Texts,
        _clustering_option(
            "--centre --center", "X,Y", "A starting centre, in the table's units. Repeatable."
        ),
    ] = None
    n_init: Annotated[int | None, _clustering_option("--n-init", "N", "Restarts.", min=1)] = None
    max_iter: Annotated[
        int, _clustering_option("--max-iter", "N", "The most steps in a run.", min=1)
    ] = 300
    tol: Annotated[
        float,
        _clustering_option(
            "--tol", "T", "Stop once squared moves sum to under T times the mean variance.", min=0
        ),
    ] = 1e-4
    refine: Annotated[
        bool | None,
        _clustering_option(
            "--refine/--no-refine",
            None,
            "Move centres out of local minima. [default: refine, unless they are given]",
        ),
    ] = None
    columns: Features
    target: Annotated[
        Text, columns_option("--target -t", "COL", "Known classes, to leave out and compare with.")
    ] = None
    wording: Wording
    metric: Annotated[
        Text, distance_option("--metric", "NAME", "euclidean or cosine.", callback=keyword)
    ] = None
    no_scale: NoScale = False
    output: Outputs
    reading: Reading
    seed: Seed = 0
    scheduler: Scheduler = None


@options
class _Findings(Reporting, TableOutput):
    pass


@options
class Audit:
    """List duplicates, outliers, doubtful labels and leaking columns.

    With -o, write a table with a row for each finding.
    """

    file: File
    target: Annotated[
        Text, columns_option("--target -t", "COL", "What a model would learn: check it too.")
    ] = None
    against: Annotated[
        Text, _question_option("--against", "FILE", "A test table: list the rows that it shares.")
    ] = None
    columns: Features
    text: Annotated[Text, columns_option("--text", "COL", "Compare these documents alone.")] = None
    output: _Findings
    reading: Reading


@options
class Fill:
    """Fill empty cells from the nearest rows.

    That is tested on cells held out. The table gains a column, filled, that names the cells filled
    in each row.
    """

    file: File
    k: Annotated[int, option("Options", "-k --n-neighbors", "K", "Rows to fill from.", min=1)] = 5
    columns: Features
    output: _Findings
    reading: Reading
    seed: Seed = 0


@options
class Predict:
    """Apply a saved model to new rows."""

    model: Annotated[str, argument("MODEL", "A file written by --save.")]
    new: Annotated[str, argument("NEW", "The table to predict, or - for standard input.")]
    output: TableOutput
    explain: Explain = False
    probabilities: Probabilities = False
    ranges: Ranges = False
    reading: Reading


@options
class Search:
    """Find the documents, vectors or rows most like a query."""

    file: Annotated[
        str, argument("FILE", "A table, a folder of text files, or a file written by --save.")
    ]
    query: Annotated[
        Texts,
        _question_option("--query -q", "TEXT", "Words, or a row's values: 5.1,3.5. Repeatable."),
    ] = None
    like: Annotated[
        Texts,
        _question_option(
            "--like", "ROW", "A row's id or number from 1, or a file's name. Repeatable."
        ),
    ] = None
    queries: Annotated[
        Text,
        _question_option("--queries", "FILE", "A table of queries, or a .txt with one a line."),
    ] = None
    k: _HowMany = None
    id: Annotated[
        Text,
        _question_option("--id", "COL", "The column that tells rows apart, where --like looks."),
    ] = None
    where: Annotated[
        Texts,
        _question_option(
            "--where",
            "COL=VALUE",
            "Search only the rows with this value. Repeatable: any value given for each column.",
        ),
    ] = None
    min_score: Annotated[
        float | None, _question_option("--min-score", "S", "The lowest score of a document.")
    ] = None
    max_distance: Annotated[
        float | None, _question_option("--max-distance", "D", "The farthest vector or row.")
    ] = None
    exclude_self: Annotated[
        bool,
        _question_option("--exclude-self", None, "No row of --queries finds itself in the index."),
    ] = False
    vectors: Annotated[
        Text, columns_option("--vectors", "COL", "A column of vectors to compare, by cosine.")
    ] = None
    wording: Wording
    columns: Features
    distance: Distance
    output: Matches
    reading: Reading


@options
class Recommend:
    """Suggest items from what users like."""

    ratings: Annotated[
        str, argument("RATINGS", "A table of user, item and any rating, or a file from --save.")
    ]
    user: Annotated[
        Texts, _question_option("--user", "ID", "Suggest new items to this user. Repeatable.")
    ] = None
    item: Annotated[
        Texts,
        _question_option(
            "--item",
            "ID",
            "Find the items like this one, by id or title. Repeated, suggest items to someone who "
            "likes them all.",
        ),
    ] = None
    likes: Annotated[
        Texts,
        _question_option(
            "--likes", "ID", "Suggest items to a new user who likes this. Repeatable."
        ),
    ] = None
    popular: Annotated[bool, _question_option("--popular", None, "The most liked items.")] = False
    all: Annotated[bool, _question_option("--all", None, "Suggest to everyone, with -o.")] = False
    evaluate: Annotated[
        bool,
        _question_option(
            "--evaluate", None, "Hide a like of each user, and count those found again."
        ),
    ] = False
    among: Annotated[
        Text, _question_option("--among", "FILE", "Give only the items in this table or list.")
    ] = None
    k: _HowMany = None
    learning: RatingColumns
    titles: Annotated[
        Text, option("Ratings", "--titles", "FILE", "A table of items and their titles.")
    ] = None
    output: Matches
    reading: Reading
    seed: Seed = 0


@options
class Warmup:
    """Compile the common jobs now, for an image or a shared install."""

    output: Printing


COMMANDS: list[type] = [
    Demo,
    Classify,
    Regress,
    Select,
    Compare,
    Cluster,
    Audit,
    Fill,
    Predict,
    Search,
    Recommend,
    Warmup,
]
