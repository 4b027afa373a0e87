"""Listening on this computer alone."""

import errno
import gc
import logging
import socket
import threading
import warnings
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

import waitress

from vecinos.encoding.arguments import check_choice
from vecinos.explore.app import LANGUAGES, MOST_BYTES, create_app
from vecinos.explore.datasets import columns_of
from vecinos.runtime.errors import Argument, InputError, see
from vecinos.runtime.tiers import compiling
from vecinos.tables import TableLike

HOST = "127.0.0.1"
USUAL_PORT = 8750


def serve(
    table: TableLike = None,
    *,
    port: int | None = None,
    browser: bool = True,
    language: str = "en",
    announce: Callable[[str], object] = print,
) -> None:
    """Serve the page until Ctrl-C, or a notebook's stop button.

    Parameters
    ----------
    table : path, Table or frame, optional
        The page starts from two of its numeric columns, and one of classes.
    port : int, optional
        By default 8750 or, if that is in use, any free one. 0 is any free one.
    browser : bool, default=True
        Whether to open the page in the default browser.
    language : {"en", "es"}, default="en"
    announce : callable, default=print
        Is called with the page's address, once that can be opened.
    """
    check_choice("language", language, LANGUAGES)
    with _listen(port) as listener:
        app = create_app(None if table is None else columns_of(table), language)
        # Waitress would drop a larger upload unread, and the page could not say why.
        server = waitress.create_server(
            app, sockets=[listener], max_request_body_size=2 * MOST_BYTES
        )
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        address = f"http://{HOST}:{listener.getsockname()[1]}/"
        with _without_pauses(), warnings.catch_warnings():
            warnings.showwarning = lambda *_: None  # the page shows them
            announce(address)
            if browser:  # One that runs in the terminal does not return until it is closed.
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            with closing(server):
                server.run()


@contextmanager
def _without_pauses() -> Iterator[None]:
    """No drag waits for a compiler, nor for a search of all the imported modules for garbage."""
    gc.freeze()
    try:
        with compiling(always=False):
            yield
    finally:
        gc.unfreeze()


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(InputError):
            return _listen(USUAL_PORT)
        return _listen(0)
    if not (isinstance(port, int) and 0 <= port <= 65535):
        raise InputError(Argument("port"), f" must be a number from 0 to 65535, not {port!r}")
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else "is not open to this user"
        raise InputError(f"port {port} {cause}; choose another", see("port")) from None
