"""`vecinos audit`"""

from vecinos.cli import console
from vecinos.cli.commands import Audit
from vecinos.cli.console import Result
from vecinos.cli.keywords import keywords
from vecinos.cli.outputs import check_outputs, deliver
from vecinos.workflow.audit import audit


def run(args: Audit) -> Result:
    check_outputs(args.output, [args.file, args.against])
    against = None if args.against is None else args.reading.table(args.against)
    table, columns = args.reading.table(args.file), keywords(args.columns)
    columns |= {"target": args.target, "text": args.text}
    found = audit(table, against=against, verbose=console.shows_progress(), **columns)
    return deliver(found, args.output, all=args.output.table)
