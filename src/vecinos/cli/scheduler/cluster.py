"""`vecinos cluster --scheduler`"""

from dataclasses import replace
from typing import Any

import numpy as np

import vecinos.distributed
from vecinos.cli import console, outputs, values
from vecinos.cli.commands import Cluster
from vecinos.cli.console import Grid, Result, number
from vecinos.cli.examples import unlabelled
from vecinos.cli.model import Model
from vecinos.cli.options import Distance
from vecinos.cli.scheduler.connection import connected, refuse
from vecinos.cli.scheduler.folders import check_table_output, files_among, open_folder, write_rows
from vecinos.cli.scheduler.tallies import adjusted_rand, largest, tally, title_for
from vecinos.cli.scheduler.vectors import (
    complete_features,
    encoded,
    numeric,
    sample_rows,
    scaled_by_all,
)
from vecinos.cli.space import choose_space
from vecinos.distributed.chunks import chunks_of
from vecinos.distributed.parquet import ParquetFolder
from vecinos.distributed.tasks import combined
from vecinos.runtime.arrays import Array, Floats
from vecinos.runtime.errors import InputError
from vecinos.tables import RawTable, Schema
from vecinos.tables.wording import count, quote

_FEATURES_LISTED = 10


def run(args: Cluster) -> Result:
    refuse({"--report": args.output.report})
    ks = None if args.k is None else values.counts(args.k, "-k")
    metric = values.known(args.metric, "--metric", ["euclidean", "cosine"])
    init = values.known(args.init.lower(), "--init", ["k-means++", "random"])
    folder = open_folder(args.file, args.reading)
    if ks is not None and ks[-1] > len(folder):
        has = f"{args.file!r} has only {count(len(folder), 'row')}"
        raise InputError(f"-k asks for {ks[-1]:,} clusters, but {has}")
    outputs.check_outputs(files_among(args.output), [*map(str, folder.files)])
    check_table_output(args.output, [folder], folder)

    with connected(args.scheduler):
        table = folder.take(sample_rows(folder, args.seed))
        target = None if args.target is None else table.find(args.target)
        sample = numeric(unlabelled(table, args.columns, target))
        space = choose_space(Distance(metric=metric, no_scale=args.no_scale), sample)
        encoding = scaled_by_all(space.fit(sample)[0], space, sample, folder)
        k = ks[0] if ks and len(ks) == 1 else _choose_k(encoding.apply(sample.X), ks, args)
        kmeans = vecinos.distributed.KMeans(
            k,
            init=init,
            n_init=args.n_init or "auto",
            refine=args.refine,
            metric=metric,
            random_state=args.seed,
            verbose=console.shows_progress(),
        ).fit(encoded(folder, sample.schema, encoding))
        model = Model(sample.schema, encoding, _centres_only(kmeans))
        result = Result({"rows": len(folder)} | model.facts(), aside=args.output.table == "-")
        result.extend(_describe_clusters(model, folder, kmeans.labels_, target))

        parts = folder.each_piece(_distances, sample.schema.names, model=model)
        distances = folder.array(parts, np.float64)
        if args.output.save is not None:
            outputs.save(replace(model, reach=float(distances.max())), args.output.save)
        if args.output.table is not None:
            added = {"cluster": kmeans.labels_, "distance": distances}
            write_rows(folder, args.output.table, added)
    return result


def _choose_k(X: Floats, ks: list[int] | None, args: Cluster) -> int:
    if len(X) < 3:
        raise InputError(f"{args.file!r} has too few rows to choose a number of clusters; give -k")
    choice = vecinos.choose_n_clusters(X, ks, metric=args.metric, random_state=args.seed)
    among = values.spelt([*map(int, choice.candidates)])
    console.note(f"K = {choice.best} is the best of {among} by silhouette (-k sets another)")
    return int(choice.best)


def _centres_only(kmeans: Any) -> Any:
    """A plain estimator without the labels, which is small enough to save or to send."""
    plain = vecinos.KMeans()
    plain.__dict__ = vars(kmeans) | {"labels_": np.empty(0, np.int32), "verbose": False}
    return plain


def _distances(table: RawTable, model: Model) -> Floats:
    features = complete_features(table, model.schema)
    return model.map(lambda X: model.estimator.transform(X).min(axis=1), features)


def _describe_clusters(
    model: Model, folder: ParquetFolder, labels: Any, target: str | None
) -> Result:
    k, inertia, names = model.estimator.n_clusters, model.estimator.inertia_, model.schema.names
    parts = folder.each_piece(_cluster_sums, names, chunks_of(labels), schema=model.schema, k=k)
    sums = combined(_add, parts).compute()
    sizes = sums[:, 0].astype(np.int64)
    means = sums[:, 1:] / np.where(sizes, sizes, np.nan)[:, None]
    centres = [dict(zip(names, mean, strict=True)) for mean in means]
    line = f"{count(k, 'cluster')} of {count(len(folder), 'row')}, with inertia {number(inertia)}"
    result = Result({"inertia": inertia, "sizes": sizes, "centres": centres}, [line])
    if target is not None:
        index = adjusted_rand(tally(folder, target, labels))
        line = f"Adjusted Rand index {index:.3f} against {quote(target)} (1 is a match, 0 chance)"
        result.extend(Result({"adjusted_rand": index}, [line]))
    shown = slice(_FEATURES_LISTED)
    listed = [[str(at), f"{sizes[at]:,}", *map(number, means[at, shown])] for at in largest(sizes)]
    title = title_for("Clusters, by their means", sizes)
    result.blocks.append(Grid(title, ["cluster", "rows", *names[shown]], listed, labels=0))
    return result


def _cluster_sums(table: RawTable, labels: Array, schema: Schema, k: int) -> Floats:
    """For each cluster, the rows and then each feature's sum."""
    columns = [None, *complete_features(table, schema).to_numpy().T]
    return np.column_stack([np.bincount(labels, column, k) for column in columns])


def _add(first: Floats, *others: Floats) -> Floats:
    return sum(others, first)
