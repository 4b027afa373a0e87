"""`vecinos cluster`"""

from vecinos.cli.commands import Cluster
from vecinos.cli.console import Result
from vecinos.cli.evaluations import learn
from vecinos.cli.keywords import counts, model_keywords
from vecinos.cluster.kmeans import KMeans
from vecinos.workflow.model import TableModel


def run(args: Cluster) -> Result:
    model = TableModel(
        KMeans(init=args.init.lower(), n_init=args.n_init or "auto", refine=args.refine),
        n_clusters=counts("auto" if args.k is None else args.k, "-k", ("auto",)),
        target=args.target,
        metric=args.metric,
        scale=not args.no_scale,
        **model_keywords(args, args.wording),
    )
    return learn(model, args, args.file)
