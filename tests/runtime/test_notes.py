"""Each job keeps its own warnings, whatever other threads are doing."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from vecinos.runtime.notes import collecting
from vecinos.runtime.threads import map_chunks


def complain(text="the same"):
    warnings.warn(text, stacklevel=1)


@pytest.mark.parametrize("action", [None, "default", "always"])
def test_overlapping_jobs_keep_their_warnings(action):
    started, joined, left = (threading.Event() for _ in range(3))

    def first():
        with collecting(warnings_too=True) as notes:
            started.set()
            assert joined.wait(20)
            complain()
        left.set()
        return notes

    def second():
        assert started.wait(20)
        with collecting(warnings_too=True) as notes:
            complain()
            joined.set()
            assert left.wait(20)
            complain("a later one")
        return notes

    with warnings.catch_warnings(record=True), ThreadPoolExecutor(2) as pool:
        warnings.resetwarnings()
        if action:
            warnings.simplefilter(action)
        before = warnings.showwarning, list(warnings.filters)
        jobs = pool.submit(first), pool.submit(second)
        assert [job.result() for job in jobs] == [["the same"], ["the same", "a later one"]]
        assert (warnings.showwarning, warnings.filters) == before


def test_a_helper_threads_warning_belongs_to_its_caller():
    both = threading.Barrier(2, timeout=20)

    def work(part):
        both.wait()
        complain("ab"[part.start])

    with pytest.warns(UserWarning, match="a|b"), collecting(warnings_too=True) as notes:
        map_chunks(work, 2, 1, threads=2)
    assert sorted(notes) == ["a", "b"]
