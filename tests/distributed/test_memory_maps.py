"""A memory-mapped .npy gives the in-memory answers and is not copied, with or without Dask."""

import pickle
import sys
from contextlib import contextmanager

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
from dask.sizeof import sizeof
from numpy.testing import assert_array_equal

import vecinos
from tests.distributed.data import noisy_labels, tied_rows
from vecinos import distributed
from vecinos.distributed.chunks import as_rows, chunks_of
from vecinos.distributed.held_rows import FileRows, HeldRows

LARGE_SHAPE = (800_000, 128)  # 410 MB
MEMORY_ALLOWED = 250_000_000


@pytest.fixture(scope="module")
def rows():
    return tied_rows(5000, values=3, columns=128)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Rows in memory, and the same in a file."""
    rows = np.random.default_rng(0).integers(3, size=LARGE_SHAPE, dtype=np.int8).astype(np.float32)
    file = mapped(rows, tmp_path_factory.mktemp("large"))
    yield rows, file
    file.filename.unlink()


def mapped(rows, folder):
    np.save(folder / "rows.npy", rows)
    return np.load(folder / "rows.npy", mmap_mode="r")


@contextmanager
def only_so_much_more_memory(allowed):
    """The system refuses any more private memory. A mapped file does not count."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_DATA)
    in_use = psutil.Process().memory_info().data
    resource.setrlimit(resource.RLIMIT_DATA, (in_use + allowed, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def jobs(library, rows):
    labels, queries, start = noisy_labels(rows) == "ant", rows[:8] + 1, rows[:3]
    kmeans = library.KMeans(3, init=start, max_iter=2, n_jobs=1)
    classifier = library.KNeighborsClassifier(n_jobs=1)
    return {
        "search": lambda X: library.NearestNeighbors(n_jobs=1).fit(X).kneighbors(queries),
        "classify": lambda X: [classifier.fit(X, labels).predict_proba(queries)],
        "cluster": lambda X: (kmeans.fit(X).cluster_centers_, kmeans.labels_),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_DATA on mmap")
@pytest.mark.parametrize("job", ["search", "classify", "cluster"])
def test_a_file_larger_than_the_memory_allowed_gives_the_in_memory_answers(job, large):
    rows, file = large
    expected = jobs(vecinos, rows)[job](rows)
    for library in vecinos, distributed:
        run = jobs(library, rows)[job]
        with only_so_much_more_memory(MEMORY_ALLOWED), dask.config.set(scheduler="sync"):
            with pytest.raises(MemoryError):
                np.array(file)
            found = run(file)
        for ours, theirs in zip(found, expected, strict=True):
            assert_array_equal(ours, theirs)


def test_dask_is_given_nothing_of_a_file_to_spill(large):
    search = distributed.NearestNeighbors().fit(large[1])
    parts = chunks_of(as_rows(search, large[1], reset=False)), search._shards.shards
    held = dask.compute(*parts, search._shards.own_queries(None).blocks)
    assert sizeof(held) < 100_000
    assert len(pickle.dumps(held)) < 100_000


@pytest.mark.parametrize("form", [np.uint8, ">f4", "F"])
def test_files_that_must_be_converted_block_by_block(form, rows, tmp_path, monkeypatch):
    monkeypatch.setattr("vecinos.distributed.chunks._CHUNK_BYTES", 1 << 19)
    X = mapped(np.asfortranarray(rows) if form == "F" else rows.astype(form), tmp_path)
    for job in "search", "cluster":
        expected = jobs(vecinos, rows)[job](rows)
        for library in vecinos, distributed:
            for ours, theirs in zip(jobs(library, rows)[job](X), expected, strict=True):
                assert_array_equal(ours, theirs)


def test_a_seed_gives_the_in_memory_clusters(rows, tmp_path):
    model = vecinos.KMeans(3, max_iter=3, refine=False, random_state=0)
    expected = model.fit(rows).cluster_centers_
    assert_array_equal(model.fit(mapped(rows, tmp_path)).cluster_centers_, expected)


def test_mapped_rows_travel_as_their_place_in_the_file(rows, tmp_path):
    part = np.asarray(mapped(rows, tmp_path))[1234:][5:2000]
    message = pickle.dumps(HeldRows(part))
    held = pickle.loads(message)
    assert len(message) < 1000
    assert_array_equal(held.values, rows[1239:3234])


def test_rows_that_the_file_does_not_hold_as_they_are_travel_whole(rows, tmp_path):
    X = mapped(rows[:100], tmp_path)
    for other in X[::2], X[:, :2], X + 1, X.copy(), np.load(X.filename, mmap_mode="c"):
        assert FileRows.behind(other) is None
        assert_array_equal(pickle.loads(pickle.dumps(HeldRows(other))).values, other)


def test_workers_map_a_stack_of_files_themselves(client, rows, tmp_path, monkeypatch):
    monkeypatch.setattr("vecinos.distributed.chunks._CHUNK_BYTES", 1 << 19)
    np.save(tmp_path / "rows.npy", rows[:3000])
    pieces = [np.load(tmp_path / "rows.npy", mmap_mode="r")]
    da.to_npy_stack(tmp_path / "stack", da.from_array(rows[:3000], chunks=(1000, -1)))
    expected = vecinos.NearestNeighbors().fit(rows[:3000]).kneighbors(rows[:9])
    for X in *pieces, da.from_npy_stack(tmp_path / "stack"):
        search = distributed.NearestNeighbors().fit(X)
        assert_array_equal(search.kneighbors(rows[:9]), expected)
        assert_array_equal(search.kneighbors(X)[1][:9], expected[1])
        assert all(shard.rows.file.compute() for shard in search._shards.shards)


def replace_file(X, rows):
    np.save(other := X.filename.with_name("other.npy"), rows)
    other.replace(X.filename)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says which file is mapped")
@pytest.mark.parametrize("fate", ["replaced", "deleted"])
def test_a_map_whose_file_is_gone_is_searched_as_it_is(fate, tmp_path):
    rows = np.arange(3000.0).reshape(-1, 3)
    X, edited = mapped(rows, tmp_path), np.where(rows == 50, 1e6, rows)
    replace_file(X, edited) if fate == "replaced" else X.filename.unlink()
    distances, found = distributed.NearestNeighbors(n_neighbors=1).fit(X).kneighbors(rows[16:17])
    assert (distances[0, 0], found[0, 0]) == (0, 16)


@pytest.mark.skipif(sys.platform == "win32", reason="a mapped file cannot be replaced")
def test_a_worker_refuses_another_file_of_the_same_name(tmp_path, monkeypatch):
    rows = np.arange(3000.0).reshape(-1, 3)
    message = pickle.dumps(HeldRows(X := mapped(rows, tmp_path)))
    replace_file(X, np.where(rows == 50, 1e6, rows))
    with pytest.raises(ValueError, match="no longer holds the rows"):
        pickle.loads(message)

    monkeypatch.setattr("platform.node", lambda: "another host")
    replace_file(X, rows)
    assert_array_equal(pickle.loads(message).values, rows)
    for other in rows[::-1], rows[:10]:
        replace_file(X, other)
        with pytest.raises(ValueError, match="no longer holds the rows"):
            pickle.loads(message)
