"""`vecinos fill`"""

from vecinos.cli import console
from vecinos.cli.commands import Fill
from vecinos.cli.console import Result
from vecinos.cli.keywords import keywords
from vecinos.cli.outputs import check_outputs, check_room, deliver
from vecinos.workflow.fill import fill


def run(args: Fill) -> Result:
    check_outputs(args.output, [args.file])
    table, columns = args.reading.table(args.file), keywords(args.columns)
    check_room(args.output.table, table)
    verbose = console.shows_progress()
    filled = fill(table, n_neighbors=args.k, random_state=args.seed, verbose=verbose, **columns)
    if args.output.table is None:
        console.note("the filled table is written only with -o")
    return deliver(filled, args.output, all=args.output.table)
