"""Threads that outlive a call only by a moment, and are safe under concurrent callers and forks."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache, partial
from numbers import Integral
from queue import Empty, SimpleQueue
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
_allowed = ContextVar("threads", default=1)
_idle: list[SimpleQueue[Callable[[], None]]] = []  # the inbox of each helper that waits for work
_PATIENCE = 0.02  # seconds; starting helpers anew would take longer than a step of k-means
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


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
def allowing_threads(count: int) -> Iterator[None]:
    """Set `allowed_threads`, for work too far down to be passed a number."""
    token = _allowed.set(count)
    try:
        yield
    finally:
        _allowed.reset(token)


def allowed_threads() -> int:
    return _allowed.get()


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
    if 0 < total <= chunk:  # a search of one row comes here several times
        return [work(slice(0, total))]
    return map_items(work, chunks(total, chunk), threads)


def map_items(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Apply `work` to each item, and list the results in order.

    Ctrl-C waits for compiled code, so an item should be short or pass a `checkpoint` often.
    After an error or an interruption no further item begins. A single item starts no thread.
    """
    if threads == 1 or len(items) <= 1:
        return [work(item) for item in items]

    waiting = deque(enumerate(items))
    results: dict[int, Result] = {}
    failures: list[BaseException] = []

    def drain() -> None:
        while not failures:
            try:
                position, item = waiting.popleft()
            except IndexError:
                return
            try:
                results[position] = work(item)
            except BaseException as failure:
                failures.append(failure)

    def assist(busy: threading.Lock) -> None:
        if busy.acquire(blocking=False):  # or else it comes too late
            _this_thread.failures = failures
            drain()
            _this_thread.failures = None
            busy.release()

    locks = [threading.Lock() for _ in range(min(threads, len(items)) - 1)]
    try:
        for busy in locks:
            # In the caller's context, a helper's notes reach those who collect the caller's.
            _hand_over(partial(copy_context().run, assist, busy))
        drain()
        for busy in locks:
            busy.acquire()
    except BaseException as interruption:
        failures.append(interruption)
        raise
    if failures:
        raise failures[0]
    return [results[position] for position in range(len(items))]


def _hand_over(task: Callable[[], None]) -> None:
    try:
        _idle.pop().put(task)
    except IndexError:
        inbox = SimpleQueue[Callable[[], None]]()
        inbox.put(task)
        threading.Thread(target=_serve, args=[inbox]).start()


def _serve(inbox: SimpleQueue[Callable[[], None]]) -> None:
    """A task that arrives just as this gives up is lost. Its caller then does that share too."""
    with suppress(Empty):
        while True:
            inbox.get(timeout=_PATIENCE)()
            _idle.append(inbox)
    with suppress(ValueError):
        _idle.remove(inbox)


def checkpoint() -> None:
    """Abandon a long item on a helper thread if its call has been interrupted or has failed."""
    if getattr(_this_thread, "failures", None):
        raise InterruptedError
