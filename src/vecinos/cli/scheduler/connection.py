"""The cluster that --scheduler names, and the options that cannot go there."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from distributed import Client, KilledWorker, LocalCluster

from vecinos.cli import console
from vecinos.runtime.errors import InputError
from vecinos.tables.wording import count, quote

_CONNECT_SECONDS = 10
# Dask's own setting makes glibc map every temporary array afresh.
_KEEP_FREED_MEMORY = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}


def refuse(options: Mapping[str, Any]) -> None:
    for name, is_given in options.items():
        if is_given:
            raise InputError(f"{name} cannot be distributed, so it does not go with --scheduler")


@contextmanager
def connected(address: Any) -> Iterator[None]:
    with ExitStack() as stack:
        if address.lower() == "local":
            stack.enter_context(dask.config.set(_KEEP_FREED_MEMORY))
            local = LocalCluster(
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # else it asks for port 8787
                silence_logs=logging.CRITICAL,
            )
            address = stack.enter_context(local)
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler cannot reach {quote(address)}: {error}") from error
        stack.enter_context(client)
        stack.enter_context(client.as_current())
        if not (threads := client.nthreads()):
            console.warn("the scheduler has no workers yet; waiting for one")
        else:
            total = count(sum(threads.values()), "thread")
            console.note(f"running on {count(len(threads), 'worker')} with {total} in all")
        try:
            yield
        except KilledWorker as error:
            raise InputError(
                "workers keep dying on one task, most likely for want of memory; see their logs"
            ) from error
