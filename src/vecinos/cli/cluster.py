"""`vecinos cluster`"""

from pathlib import Path
from typing import Any

from vecinos.cli.commands import Cluster
from vecinos.cli.console import Result
from vecinos.cli.evaluations import learn
from vecinos.cli.keywords import counts, model_keywords, point
from vecinos.cluster.kmeans import KMeans
from vecinos.runtime.errors import InputError
from vecinos.runtime.files import refuse_overwriting
from vecinos.workflow.model.table_model import TableModel


def run(args: Cluster) -> Result:
    if args.centre and args.init is not None:
        raise InputError("--centre and --init both say how to start, so give only one of them")
    kmeans = KMeans(
        init=[point(text, "--centre") for text in args.centre or ()] or _start(args),
        n_init=args.n_init or "auto",
        max_iter=args.max_iter,
        tol=args.tol,
        refine="auto" if args.refine is None else args.refine,
    )
    model = TableModel(
        kmeans,
        n_clusters=counts("auto" if args.k is None else args.k, "-k", ("auto",)),
        target=args.target,
        metric=args.metric,
        scale=not args.no_scale,
        **model_keywords(args, args.wording),
    )
    return learn(model, args, args.file)


def _start(args: Cluster) -> Any:
    """A method's name, or else the frame of centres in that file."""
    name = "k-means++" if args.init is None else args.init
    if name.lower() in ("k-means++", "random") or not (Path(name).suffix or Path(name).exists()):
        return name.lower()
    for path in filter(None, [args.output.table, args.output.save, args.output.report]):
        refuse_overwriting(Path(path), [name])
    return args.reading.table(name).frame
