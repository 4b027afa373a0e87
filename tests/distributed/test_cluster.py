"""On two worker processes."""

import os
import pickle
import time
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
from distributed import futures_of
from numpy.testing import assert_array_equal

import vecinos
from tests.distributed.data import chunked, noisy_labels, of_unknown_size, tied_rows
from vecinos import distributed
from vecinos.distributed import points, tasks

X, QUERIES = tied_rows(values=6), tied_rows(60, seed=1, values=7)
Y = noisy_labels(X)


@pytest.fixture(scope="module")
def worker_processes():
    return True


def holders(client, parts):
    return {worker for held in client.who_has(futures_of(parts)).values() for worker in held}


def test_search(client):
    rows = tied_rows(40_000, values=3, columns=8)
    queries = tied_rows(400, seed=1, values=3, columns=8)
    search = distributed.NearestNeighbors(n_neighbors=9).fit(da.from_array(rows, chunks=(5000, 8)))
    expected = vecinos.NearestNeighbors(n_neighbors=9).fit(rows).kneighbors(queries)
    assert len(holders(client, search._shards.shards)) == 2
    assert_array_equal(search.kneighbors(queries), expected)
    lazy = search.kneighbors(of_unknown_size(queries, (0, 150, 250)))
    assert_array_equal(dask.compute(*lazy), expected)


def test_search_among_the_shards(client):
    found = distributed.NearestNeighbors().fit(chunked(X)).kneighbors()
    assert_array_equal(dask.compute(*found), vecinos.NearestNeighbors().fit(X).kneighbors())


def test_parts_still_being_made_are_dealt_to_the_workers_that_get_them(client):
    workers = sorted(client.nthreads())
    parts = [tasks.Lane(worker, []).task(time.sleep, 0.2) for worker in workers]
    lanes = tasks.lanes(dict(enumerate(tasks.persist(parts))))
    assert lanes == [(workers[0], [0]), (workers[1], [1])]


def test_classifier_and_regressor(client):
    for name, y in ("KNeighborsClassifier", Y), ("KNeighborsRegressor", X[:, 0] ** 2):
        options = {"n_neighbors": 4, "include_ties": True}
        ours = getattr(distributed, name)(**options).fit(of_unknown_size(X), of_unknown_size(y))
        theirs = getattr(vecinos, name)(**options).fit(X, y)
        assert_array_equal(ours.predict(QUERIES), theirs.predict(QUERIES))
        assert_array_equal(ours.predict(None).compute(), theirs.predict(None))


def test_wilson(client):
    kept = dask.compute(*distributed.WilsonEditing().fit_resample(chunked(X), Y))
    for ours, theirs in zip(kept, vecinos.WilsonEditing().fit_resample(X, Y), strict=True):
        assert_array_equal(ours, theirs)


def test_one_seed_gives_the_local_schedulers_clusters(client):
    model = distributed.KMeans(4, random_state=0).fit(chunked(X))
    labels = model.labels_.compute()
    with dask.config.set(scheduler="sync"):
        expected = distributed.KMeans(4, random_state=0).fit(chunked(X))
        assert_array_equal(labels, expected.labels_)
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)


def test_the_rows_never_come_to_the_client(client, monkeypatch):
    received, gather = [], client.gather

    def counted(*args, **kwargs):
        results = gather(*args, **kwargs)
        received.append(len(pickle.dumps(results)))
        return results

    monkeypatch.setattr(client, "gather", counted)
    monkeypatch.setattr("vecinos.distributed.kmeans.seeding_size", lambda *args: 200)
    rows = da.random.default_rng(0).random((60_000, 3), np.float32, chunks=(20_000, 3))
    labels = (rows[:, 0] > 0.5).astype(int)
    distributed.KMeans(2, max_iter=2, refine=False).fit(rows).score(rows)
    distributed.KNeighborsClassifier().fit(rows, labels).score(rows, labels)
    distributed.KNeighborsRegressor().fit(rows, labels).predict(QUERIES)
    distributed.WilsonEditing().fit_resample(rows, labels)[0].sum().compute()
    assert 0 < sum(received) < len(rows)  # not even a byte a row


def test_a_workers_error_reaches_the_user(client):
    with pytest.raises(ValueError, match=r"chunk.*NaN"):
        distributed.NearestNeighbors().fit(chunked(np.where(X == 5, np.nan, X)))


def test_a_worker_that_dies_in_mid_search_changes_nothing(client, tmp_path):
    fuse = tmp_path / "fuse"

    def manhattan(a, b):
        if a[0] == QUERIES[10, 0] and b[0] == 3:
            try:
                Path(fuse).unlink()  # which succeeds once
            except FileNotFoundError:
                pass
            else:
                os._exit(1)
        return np.abs(a - b).sum()

    model = distributed.KNeighborsClassifier(4, metric=manhattan).fit(chunked(X), Y)
    before = set(client.nthreads())
    fuse.touch()
    predicted = model.predict(QUERIES)
    assert before - set(client.nthreads())
    assert_array_equal(predicted, vecinos.KNeighborsClassifier(4, p=1).fit(X, Y).predict(QUERIES))


def test_a_worker_that_dies_between_kmeans_steps_changes_nothing(client, monkeypatch):
    options = {"n_clusters": 4, "init": X[:4] + 0.5, "tol": 0}
    assign, steps, victims = points.DaskPoints.assign, [], []

    def assign_after_a_death(self, centres):
        steps.append(centres)
        if len(steps) == 3:
            victims.append(min(holders(client, self._chunks)))
            psutil.Process(client.run(os.getpid)[victims[0]]).kill()
        return assign(self, centres)

    monkeypatch.setattr(points.DaskPoints, "assign", assign_after_a_death)
    ours, theirs = distributed.KMeans(**options).fit(chunked(X)), vecinos.KMeans(**options).fit(X)
    assert victims[0] not in client.nthreads()
    assert_array_equal(ours.cluster_centers_, theirs.cluster_centers_)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.n_iter_ == theirs.n_iter_
