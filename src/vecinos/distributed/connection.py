"""A client of the cluster at an address, or of one that is started here."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask
from distributed import Client, KilledWorker, LocalCluster

from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import note, warn
from vecinos.tables.wording import count, quote

_CONNECT_SECONDS = 10
# Dask's own setting makes glibc map every temporary array afresh.
_KEEP_FREED_MEMORY = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}


@contextmanager
def connected(address: str) -> Iterator[Client]:
    """The address "local" starts a cluster on this machine, for as long as the block lasts."""
    with ExitStack() as stack:
        cluster: str | LocalCluster = address
        if address.lower() == "local":
            stack.enter_context(dask.config.set(_KEEP_FREED_MEMORY))
            local = LocalCluster(
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # else it asks for port 8787
                silence_logs=logging.CRITICAL,
            )
            cluster = stack.enter_context(local)
        try:
            client = Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            cause = f" cannot reach {quote(address)}: {error}"
            raise InputError(Argument("scheduler"), cause) from error
        stack.enter_context(client)
        if not (threads := client.nthreads()):
            warn("the scheduler has no workers yet; waiting for one")
        else:
            total = count(sum(threads.values()), "thread")
            note(f"running on {count(len(threads), 'worker')} with {total} in all")
        try:
            yield client
        except KilledWorker as error:
            raise InputError(
                "workers keep dying on one task, most likely for want of memory; see their logs"
            ) from error
