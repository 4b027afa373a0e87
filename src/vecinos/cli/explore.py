"""`vecinos explore`"""

from vecinos.cli import console
from vecinos.cli.commands import ExploreArgs
from vecinos.runtime.errors import InputError
from vecinos.workflow.evaluation.summary import Summary

try:
    from vecinos.explore import serve
except ImportError as error:
    raise InputError("the page needs a web server: install the extra 'explore'") from error


def explore(args: ExploreArgs) -> None:
    def announce(address: str) -> None:
        lines = [f"The page is at {address}", "Press Ctrl-C to stop."]
        console.show(Summary({"address": address}, [*lines]), as_json=args.json)

    table = None if args.file is None else args.read(args.file)
    serve(table, port=args.port, browser=args.browser, language=args.language, announce=announce)
    raise KeyboardInterrupt  # which is what has ended it
