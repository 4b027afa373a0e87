"""Threads that live for one call, which makes them safe under concurrent callers and forks."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

import joblib
import sklearn  # noqa: F401 (loads the OpenMP library)
from threadpoolctl import ThreadpoolController

from vecinos.runtime.arrays import chunks
from vecinos.runtime.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()
_limiting_blas = threading.Lock()


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for: None is every usable core, −2 all but one.

    OMP_NUM_THREADS lowers the default, and a limit set through threadpoolctl bounds any number.
    """
    if not (n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0)):
        raise InputError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}.")
    setting = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    usual = min(int(setting), _cores()) if setting.isdecimal() and int(setting) else _cores()
    wanted = usual if n_jobs is None else n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)
    limit = max((pool.num_threads for pool in _openmp_pools()), default=usual)
    return int(min(wanted, limit) if limit < usual else wanted)


@cache
def _openmp_pools() -> list[Any]:
    """scikit-learn's is among them, so whatever limits its threads limits ours."""
    return list(_thread_pools().select(user_api="openmp").lib_controllers)


@cache
def _cores() -> int:
    return int(joblib.cpu_count())


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS's threads asleep. Once woken they spin for 0.1 s, on the cores that ours need."""
    # The limit is the whole process's, so only one caller may set and restore it. None waits for
    # the lock, which a fork could inherit held.
    if not _limiting_blas.acquire(blocking=False):
        yield
        return
    try:
        with _thread_pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        _limiting_blas.release()


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def map_chunks(
    work: Callable[[slice], Result], total: int, chunk: int, threads: int
) -> list[Result]:
    """`map_items` over `chunks(total, chunk)`."""
    return map_items(work, chunks(total, chunk), threads)


def map_items(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Apply `work` to each item, and list the results in order.

    Ctrl-C waits for compiled code, so an item should be short or pass a `checkpoint` often.
    After an error or an interruption no further item begins. A single item starts no thread.
    """
    if threads == 1 or len(items) <= 1:
        return [work(item) for item in items]

    waiting = list(enumerate(items))[::-1]
    results: dict[int, Result] = {}
    failures: list[BaseException] = []
    lock = threading.Lock()

    def drain() -> None:
        try:
            while not failures:
                with lock:
                    if not waiting:
                        return
                    position, item = waiting.pop()
                results[position] = work(item)
        except BaseException as failure:
            failures.append(failure)

    def assist() -> None:
        _this_thread.failures = failures
        drain()

    # In the caller's context, a helper's notes and warnings reach those who collect the caller's.
    contexts = [copy_context() for _ in range(min(threads, len(items)) - 1)]
    helpers = [threading.Thread(target=context.run, args=[assist]) for context in contexts]
    try:
        for helper in helpers:
            helper.start()
        drain()
        for helper in helpers:
            helper.join()
    except BaseException as interruption:
        failures.append(interruption)
        raise
    if failures:
        raise failures[0]
    return [results[position] for position in range(len(items))]


def checkpoint() -> None:
    """Abandon a long item on a helper thread if its call has been interrupted or has failed."""
    if getattr(_this_thread, "failures", None):
        raise InterruptedError
