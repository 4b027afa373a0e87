import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from vecinos import KMeans, NearestNeighbors
from vecinos.runtime.threads import checkpoint, map_chunks, serial_blas, thread_count

ROWS = np.random.default_rng(0).standard_normal((4000, 12), np.float32)


def test_results_come_in_order():
    assert map_chunks(lambda part: (part.start, part.stop), 7, 3, 4) == [(0, 3), (3, 6), (6, 7)]


def test_a_failure_stops_the_other_threads_and_is_the_one_raised():
    both_started = threading.Barrier(2)
    caller = threading.current_thread()

    def work(part):
        both_started.wait()
        if threading.current_thread() is caller:
            raise KeyboardInterrupt
        while True:
            checkpoint()

    with pytest.raises(KeyboardInterrupt):
        map_chunks(work, 100, 1, 2)


@pytest.mark.parametrize("n_jobs", [None, -1, 4])
def test_a_threadpoolctl_limit_bounds_our_threads(n_jobs):
    usual = thread_count(n_jobs)
    if thread_count(None) == 1:
        pytest.skip("one core is all there is")
    with ThreadpoolController().limit(limits=1):
        assert thread_count(n_jobs) == 1
    assert thread_count(n_jobs) == usual > 1


def test_overlapping_callers_leave_blas_with_its_threads():
    blas = ThreadpoolController().select(user_api="blas")
    if not len(blas):
        pytest.skip("this BLAS has no thread limit to set")
    first, second = serial_blas(), serial_blas()
    with blas.limit(limits=2):
        first.__enter__()
        second.__enter__()
        assert 1 in {pool["num_threads"] for pool in blas.info()}
        first.__exit__(None, None, None)
        second.__exit__(None, None, None)
        assert {pool["num_threads"] for pool in blas.info()} == {2}


def test_thread_counts(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (thread_count(None), thread_count(3), thread_count(-10_000)) == (1, 3, 1)
    with pytest.raises(ValueError, match="n_jobs"):
        thread_count(0)


def answers(model):
    clusters = KMeans(20, random_state=0, n_jobs=2, refine=False).fit(ROWS)
    return model.kneighbors(ROWS)[1].tobytes(), clusters.cluster_centers_.tobytes()


def test_concurrent_first_calls_agree():
    expected = answers(NearestNeighbors(n_jobs=1).fit(ROWS))
    shared = NearestNeighbors(n_jobs=2).fit(ROWS)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(answers, [shared] * 8)) == {expected}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_searches_and_clusters():
    model = NearestNeighbors(n_jobs=2).fit(ROWS)
    expected = answers(model)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(answers(model) != expected), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


HOURS_OF_WORK = """
import numpy as np, signal
from vecinos import NearestNeighbors
from vecinos.runtime.tiers import compiling

signal.signal(signal.SIGINT, signal.default_int_handler)
rows = np.random.default_rng(0).random((300_000, 64), np.float32)
model = NearestNeighbors(metric="minkowski", p=0.3, n_jobs=2)
with compiling(always=True):
    model.fit(rows[:100]).kneighbors(rows[:100])  # compiles
model.fit(rows)
print(flush=True)
model.kneighbors(rows)
"""


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_ends_a_search_of_hours():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOURS_OF_WORK], **pipes) as search:
        try:
            search.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                search.wait(1)
            search.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in search.communicate(timeout=60)[1]
        finally:
            search.kill()
