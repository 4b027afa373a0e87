"""Timing ours beside the peers."""

import importlib.util
import time
import tracemalloc
import warnings
from collections.abc import Callable
from typing import NamedTuple

ROUNDS = 3
CONTENDER = 1.3  # a peer this much slower than the fastest is not run again
LONG_RUN = 20.0  # nor is one that takes this many seconds, where noise matters little


class Race(NamedTuple):
    """Fit and query together, by us and by each peer.

    `check(our_answer, peers_answers)` raises if ours is wrong, and may return a remark.
    """

    title: str
    target: float
    ours: Callable
    peers: dict[str, Callable]
    check: Callable
    data_bytes: int
    needs_byte_dot: bool = False  # without an int8 dot product, the target is another


class SelfTimed(NamedTuple):
    """The answer of a peer in another process, which excludes its own start-up."""

    seconds: float


def installed(**peers):
    """The peers whose package, named by the key up to a double underscore, is installed."""
    return {
        name.replace("__", " "): run
        for name, run in peers.items()
        if importlib.util.find_spec(name.partition("__")[0])
    }


def run(race):
    warnings.simplefilter("ignore")
    race.ours()  # compiles, or loads the cache
    tracemalloc.start()
    race.ours()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    ours, peers, answers, contenders = [], {}, {}, list(race.peers)
    for round_ in range(ROUNDS):
        seconds, answer = _timed(race.ours)
        ours.append(seconds)
        for name in contenders:
            seconds, answers[name] = _timed(race.peers[name])
            peers[name] = min(seconds, peers.get(name, seconds))
        # A short first run may have been spent importing the peer.
        bar = max(CONTENDER * min(peers.values()), 0 if round_ else 3.0)
        contenders = [name for name in contenders if peers[name] <= min(bar, LONG_RUN)]
    return {"ours": min(ours), "peers": peers, "peak": peak, "remark": race.check(answer, answers)}


def time_alone(race):
    warnings.simplefilter("ignore")
    race.ours()
    return min(_timed(race.ours)[0] for _ in range(ROUNDS))


def _timed(work):
    time.sleep(0.3)  # lets the last runner's threads stop spinning
    start = time.perf_counter()
    answer = work()
    seconds = time.perf_counter() - start
    return (answer.seconds if isinstance(answer, SelfTimed) else seconds), answer
