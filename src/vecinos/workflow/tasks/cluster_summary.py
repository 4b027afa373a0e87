"""Describing clusters in the table's own units."""

from typing import Any

import numpy as np
import polars as pl

from vecinos.neighbors.confusion import adjusted_rand
from vecinos.runtime.arrays import Floats, Ints
from vecinos.tables.values.types import ColumnType
from vecinos.tables.wording import count, quote
from vecinos.workflow.evaluation.summary import Grid, Summary, number
from vecinos.workflow.model.fitted_model import FittedModel
from vecinos.workflow.model.training_data import TrainingData, as_array, column_of
from vecinos.workflow.tasks.cluster_profiles import describe_clusters, in_words
from vecinos.workflow.tasks.cluster_topics import topics_of

# For each cluster: a mean and the number of cells behind it, or a category and its share of them.
Profile = tuple[list[Any], Floats]
Profiles = dict[str, Profile]  # by column

_CLUSTERS_LISTED = 100
_FEATURES_LISTED = 10
_OTHERS_LISTED = 2


def describe_clustering(
    model: FittedModel, choice: Any, data: TrainingData, distances: Floats, shown: list[str]
) -> Summary:
    """`distances` are from each row to its centre. Only the `shown` columns are quoted."""
    labels, k, schema = model.estimator.labels_, model.estimator.n_clusters, data.schema
    agreement, sizes = None, np.bincount(labels, minlength=k)
    if schema.target is not None:
        classes = data.table.categories(schema.target)
        known = classes.is_not_null().to_numpy()
        agreement = adjusted_rand(as_array(classes)[known], labels[known])
    has_text = model.encoding.text is not None
    names = [] if has_text else [name for name in schema.names if name != schema.vectors]
    profiles = {name: _profile(column_of(data.X, name), labels, k) for name in names}
    summary = summarize(model, choice, sizes, profiles, agreement)
    if has_text:
        summary.extend(_topics(data, labels, sizes, distances))
    else:
        others = [name for name in shown if name not in names]
        summary.extend(_descriptions(model, data, names, others, distances))
    return summary


def summarize(
    model: FittedModel, choice: Any, sizes: Ints, profiles: Profiles, agreement: float | None
) -> Summary:
    """`agreement` is the adjusted Rand index against the target, if there is one."""
    inertia, n_rows = model.estimator.inertia_, int(sizes.sum())
    facts = {"rows": n_rows} | model.facts() | {"inertia": inertia}
    headline = f"{count(len(sizes), 'cluster')} of {count(n_rows, 'row')}"
    lines = [f"{headline}, with inertia {number(inertia)}"]
    if choice is not None:
        facts["silhouette"] = choice.silhouette[list(choice.candidates).index(choice.best)]
        lines[0] += f" and silhouette {facts['silhouette']:.3f}"
    if agreement is not None:
        facts["adjusted_rand"] = agreement
        against = f"against {quote(model.schema.target)} (1 is a match, 0 chance)"
        lines.append(f"Adjusted Rand index {agreement:.3f} {against}")
    profiles = _at_the_centers(model, sizes, profiles)
    centers = [{name: its[0][at] for name, its in profiles.items()} for at in range(len(sizes))]
    if vectors := model.schema.vectors:
        centers = [{vectors: center} for center in model.estimator.cluster_centers_.tolist()]
    facts |= {"sizes": sizes, "centres": centers}
    if model.encoding.text is not None:
        return Summary(facts, [*lines])
    return Summary(facts, [*lines, _grid(model, sizes, profiles)])


def _at_the_centers(model: FittedModel, sizes: Ints, profiles: Profiles) -> Profiles:
    """Unless a run has converged, the means of its clusters are a step ahead of its centres."""
    kmeans, vectorizer, moved = model.estimator, model.encoding.vectorizer, {}
    if vectorizer is None or kmeans.metric != "euclidean":  # a direction has no units
        return profiles
    for place, at in enumerate(vectorizer.sources.tolist()):
        if vectorizer.categories[at] is not None:
            continue
        name, scale = model.encoding.columns[at], vectorizer.scales[at]
        means, present = np.array(profiles[name][0]), profiles[name][1]
        centers = kmeans.cluster_centers_[:, place] * scale + vectorizer.centres[at]
        # The median that stands for missing cells is in a centre, and is not to be shown.
        centers += (means - (vectorizer.fills[at] or 0)) * (1 - present / sizes)
        has_converged = np.abs(centers - means) <= 1e-12 * np.nanmax(np.abs(means), initial=0)
        moved[name] = np.where(has_converged, means, centers).tolist(), present
    return profiles | moved


def _descriptions(
    model: FittedModel, data: TrainingData, names: list[str], others: list[str], distances: Floats
) -> Summary:
    table, labels = data.table, model.estimator.labels_
    sizes = np.bincount(labels, minlength=model.estimator.n_clusters)
    shown, which = _listed(sizes)
    sentences = describe_clusters(data, names, labels, len(sizes))
    # A missing cell stands at the median, which makes its row typical only if most rows lack it.
    missing = np.array([cells.alias("").is_null().to_numpy() for cells in data.X])
    order = np.lexsort((distances, missing[missing.mean(axis=1) < 0.5].sum(axis=0)))
    clusters, firsts = np.unique(labels[order], return_index=True)
    typical = dict(zip(clusters.tolist(), order[firsts].tolist(), strict=True))
    lines = [table.lines[typical[at]] if at in typical else None for at in range(len(sizes))]
    shown = shown[sizes[shown] > 0]
    # Other columns, such as a name, tell a person most about the row.
    columns = others[:_OTHERS_LISTED] + _features_listed(model, sizes, names)
    rows = table.take([typical[at] for at in shown])
    cells = zip(map(str, shown), map(str, rows.lines), *map(rows.texts, columns), strict=True)
    title = f"A typical row of each: the nearest to its centre{which}"
    said = [f"Cluster {at} ({count(sizes[at], 'row')}): {sentences[at]}" for at in shown if names]
    lead = ["What sets each cluster apart, against the whole table:"] if said else []
    grid = Grid(title, ["cluster", "line", *columns], [*cells], labels=0, widest=40)
    return Summary({"descriptions": sentences, "typical_lines": lines}, [*lead, *said, grid])


def _topics(data: TrainingData, labels: Ints, sizes: Ints, distances: Floats) -> Summary:
    topics = topics_of(data.X.to_series(), data.table.lines, labels, distances, len(sizes))
    shown, which = _listed(sizes)
    words = [[str(at), f"{sizes[at]:,}", ", ".join(topics[at]["words"])] for at in shown]
    central = [
        [str(at), str(document["line"]), " ".join(document["text"].split())]
        for at in shown
        for document in topics[at]["documents"]
    ]
    grids = [
        (f"Clusters, by their distinctive words{which}", ["cluster", "rows", "words"], words),
        ("The most central documents", ["cluster", "line", "document"], central),
    ]
    facts = {
        "centres": topics,
        "descriptions": [
            f"its distinctive words are {', '.join(its['words']) or 'none'}." for its in topics
        ],
        "typical_lines": [next((row["line"] for row in its["documents"]), None) for its in topics],
    }
    return Summary(facts, [Grid(*grid, labels=3, widest=100) for grid in grids])


def _listed(sizes: Ints) -> tuple[Ints, str]:
    """The clusters to show, and what a title must say of that."""
    if len(sizes) <= _CLUSTERS_LISTED:
        return np.arange(len(sizes)), ""
    largest = np.argsort(-sizes, kind="stable")[:_CLUSTERS_LISTED]
    return largest, f" (the {_CLUSTERS_LISTED} largest)"


def _profile(column: pl.Series, labels: Ints, k: int) -> Profile:
    """A number's mean, or a category's commonest value."""
    cells, labels = column.drop_nulls(), labels[column.is_not_null().to_numpy()]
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


def _grid(model: FittedModel, sizes: Ints, profiles: Profiles) -> Grid:
    names, types, (shown, which) = [*profiles], model.schema.types, _listed(sizes)
    title = "Clusters, by their means and commonest values" if names else "Clusters"
    if len(names) > _FEATURES_LISTED:
        names = _features_listed(model, sizes, names)
        title += f" in the {len(names)} features that part them most"
    rows = [
        [str(at), f"{sizes[at]:,}"]
        + [_cell(profiles[name][0][at], profiles[name][1][at], types[name]) for name in names]
        for at in shown
    ]
    return Grid(title + which, ["cluster", "rows", *names], rows, labels=0)


def _cell(value: Any, share: float, column_type: ColumnType) -> str:
    if np.isnan(share):
        return "-"
    if column_type.kind == "category":
        return f"{value} {share:.0%}"
    return in_words(value, column_type)


def _features_listed(model: FittedModel, sizes: Ints, names: list[str]) -> list[str]:
    """Of many features, those along which the centres lie farthest apart."""
    if len(names) <= _FEATURES_LISTED:
        return names
    centers = model.estimator.cluster_centers_
    spread = sizes @ np.square(centers - np.average(centers, axis=0, weights=sizes))
    assert model.encoding.vectorizer is not None
    by_feature = np.bincount(model.encoding.vectorizer.sources, spread, len(names))
    return [names[at] for at in np.argsort(-by_feature, kind="stable")[:_FEATURES_LISTED]]
