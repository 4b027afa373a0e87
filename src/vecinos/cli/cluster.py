"""`vecinos cluster`"""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

import vecinos
from vecinos.cli import console, outputs, values
from vecinos.cli.answers import assign
from vecinos.cli.commands import Cluster
from vecinos.cli.console import Grid, Result, number
from vecinos.cli.examples import Examples, as_array, read, unlabelled
from vecinos.cli.model import Model
from vecinos.cli.options import Distance
from vecinos.cli.pictures import plot_columns, report_clusters
from vecinos.cli.space import choose_space
from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.errors import InputError
from vecinos.tables.header import LABEL_NAMES
from vecinos.tables.wording import count, quote

_CHOICE_ROWS = 100_000  # choosing K takes a fit for each candidate
_CLUSTERS_LISTED = 100
_FEATURES_LISTED = 10


def run(args: Cluster) -> Result:
    if args.scheduler is not None:
        from vecinos.cli.scheduler import cluster

        return cluster.run(args)
    outputs.check_outputs(args.output, [args.file])
    ks = None if args.k is None else values.counts(args.k, "-k")
    metric = values.known(args.metric, "--metric", ["euclidean", "cosine"])
    init = values.known(args.init.lower(), "--init", ["k-means++", "random"])
    table = read(args.file, args.reading)
    target = None if args.target is None else table.find(args.target)
    examples = unlabelled(table, args.columns, target)
    _warn_of_labels(examples)
    axes = plot_columns(args.output, examples)
    space = choose_space(Distance(metric=metric, no_scale=args.no_scale), examples)
    encoding, _ = space.fit(examples)
    X = encoding.apply(examples.X)

    kmeans = vecinos.KMeans(
        init=init,
        n_init=args.n_init or "auto",
        refine=args.refine,
        metric=metric,
        random_state=args.seed,
    )
    k, choice = _settle_k(kmeans, X, ks, examples)
    kmeans.set_params(n_clusters=k, verbose=console.shows_progress()).fit(X)
    model = Model(examples.schema, encoding, kmeans.set_params(verbose=False))
    columns = assign(model, examples.X)
    model = replace(model, reach=float(columns["distance"].max()))

    result = Result({"rows": len(table)} | model.facts(), aside=args.output.table == "-")
    result.extend(_summary(kmeans, X, choice))
    if target is not None:
        result.extend(_agreement(table.labels(target).alias(target), kmeans.labels_))
    result.extend(_profiles(model, examples))
    outputs.save(model, args.output.save)
    if args.output.table is not None:
        outputs.write(table, args.output.table, columns)
    if args.output.report is not None:
        report_clusters(args.output.report, result, examples, kmeans.labels_, choice, axes, space)
    return result


def _warn_of_labels(examples: Examples) -> None:
    for name in examples.schema.names:
        if name.lower() in LABEL_NAMES:
            console.warn(
                f"column {quote(name)} shapes the clusters like any other; if it holds known "
                "classes, give it to --target"
            )


def _settle_k(kmeans: Any, X: Floats, ks: list[int] | None, examples: Examples) -> tuple[int, Any]:
    """K, and the result of `choose_n_clusters` if it had to be chosen."""
    has = f"{examples.table.source} has only {count(len(X), 'row')}"
    if ks is not None and ks[-1] > len(X):
        raise InputError(f"-k asks for {ks[-1]:,} clusters, but {has}")
    if ks is not None and len(ks) == 1:
        return ks[0], None
    if len(X) < 3:
        raise InputError(f"{has}, too few to choose a number of clusters; give one with -k")
    if not np.ptp(X, axis=0).any():
        raise InputError(f"the rows of {examples.table.source} are all alike in the features used")
    sample = ""
    if len(X) > _CHOICE_ROWS:
        X, sample = (
            X[examples.sample(_CHOICE_ROWS, kmeans.random_state)],
            f" on a sample of {_CHOICE_ROWS:,} rows",
        )
    choice = vecinos.choose_n_clusters(
        X,
        ks,
        metric=kmeans.metric,
        random_state=kmeans.random_state,
        verbose=console.shows_progress(),
    )
    among = values.spelt([*map(int, choice.candidates)])
    console.note(
        f"K = {choice.best} is the best of {among} by silhouette{sample} (-k sets another)"
    )
    return int(choice.best), choice


def _summary(kmeans: Any, X: Floats, choice: Any) -> Result:
    result = Result({"inertia": kmeans.inertia_})
    line = f"{count(kmeans.n_clusters, 'cluster')} of {count(len(X), 'row')}"
    line += f", with inertia {number(kmeans.inertia_)}"
    if choice is not None:
        silhouette = choice.silhouette[list(choice.candidates).index(choice.best)]
        result.facts["silhouette"] = silhouette
        line += f" and silhouette {silhouette:.3f}"
    result.blocks.append(line)
    return result


def _agreement(classes: pl.Series, clusters: Ints) -> Result:
    known = classes.is_not_null().to_numpy()
    index = (
        adjusted_rand_score(as_array(classes)[known], clusters[known]) if known.any() else np.nan
    )
    line = f"Adjusted Rand index {index:.3f} against {quote(classes.name)} (1 is a match, 0 chance)"
    return Result({"adjusted_rand": index}, [line])


def _profiles(model: Model, examples: Examples) -> Result:
    """Each cluster in the table's own units: a number's mean, and a category's commonest value."""
    labels, names = model.estimator.labels_, examples.schema.names
    sizes = np.bincount(labels, minlength=model.estimator.n_clusters)
    profiles = {name: _profile(examples.X.get_column(name), labels, len(sizes)) for name in names}
    centres = [{name: profiles[name][0][at] for name in names} for at in range(len(sizes))]

    title, shown = "Clusters, by their means and commonest values", np.arange(len(sizes))
    if len(names) > _FEATURES_LISTED:
        names = _most_telling(model, sizes)
        title += f" in the {len(names)} features that part them most"
    if len(sizes) > _CLUSTERS_LISTED:
        shown = np.argsort(-sizes, kind="stable")[:_CLUSTERS_LISTED]
        title += f" (the {_CLUSTERS_LISTED} largest)"
    forms = examples.schema.forms
    rows = [
        [str(at), f"{sizes[at]:,}"]
        + [_cell(profiles[name][0][at], profiles[name][1][at], forms[name].kind) for name in names]
        for at in shown
    ]
    grid = Grid(title, ["cluster", "rows", *names], rows, labels=0)
    return Result({"sizes": sizes, "centres": centres}, [grid])


def _profile(column: pl.Series, labels: Ints, k: int) -> tuple[list[Any], Floats]:
    """For each cluster, the typical value, and the share of its cells that a category holds."""
    present = column.is_not_null().to_numpy()
    cells, labels = column.drop_nulls(), labels[present]
    totals = np.bincount(labels, minlength=k).astype(float)
    totals[totals == 0] = np.nan
    if column.dtype != pl.String:
        return (np.bincount(labels, cells.to_numpy(), k) / totals).tolist(), totals
    counted = pl.DataFrame({"cluster": labels, "value": cells}).group_by(pl.all()).len()
    commonest: list[Any] = [None] * k
    counts = np.zeros(k)
    for cluster, value, times in counted.sort("len", "value").iter_rows():
        commonest[cluster], counts[cluster] = value, times
    return commonest, counts / totals


def _cell(value: Any, share: float, kind: str) -> str:
    if np.isnan(share):
        return "-"
    if kind == "date":
        moment = np.datetime64(round(value * 24 * 60), "m")
        # Times of day are counted from midnight, as if on the first day of the epoch.
        return str(moment)[11:] if 0 <= value < 1 else str(moment)[:10]
    return f"{value} {share:.0%}" if kind == "category" else number(value)


def _most_telling(model: Model, sizes: Ints) -> list[str]:
    """The features along which the centres lie farthest apart."""
    centres, names = model.estimator.cluster_centers_, model.schema.names
    spread = sizes @ np.square(centres - np.average(centres, axis=0, weights=sizes))
    assert model.encoding.vectorizer is not None
    by_feature = np.bincount(model.encoding.vectorizer.sources, spread, len(names))
    return [names[at] for at in np.argsort(-by_feature, kind="stable")[:_FEATURES_LISTED]]
