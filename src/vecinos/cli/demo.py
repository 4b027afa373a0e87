"""`vecinos demo`"""

from contextlib import chdir
from pathlib import Path

from vecinos.cli import console, outputs
from vecinos.cli.app import execute, parse
from vecinos.cli.commands import DemoArgs
from vecinos.tables import open_table, write_table
from vecinos.workflow.evaluation.summary import Summary

PENGUINS = Path(__file__).with_name("data") / "penguins.csv"

_CREDIT = "Palmer penguins, by K. Gorman, Palmer Station LTER, A. Horst and A. Hill (CC0)."
_STEPS = {
    "Tell three species of penguin apart": "classify penguins.csv --ignore year",
    "Keep only the rows that matter": "select penguins.csv --ignore year --method wilson,hart",
    "Look for groups, with no labels": "cluster penguins.csv --features 2-5 --target class -k 3",
}


def demo(args: DemoArgs) -> Summary:
    outputs.check_outputs(args, str(PENGUINS))
    if args.output is not None:
        table = open_table(PENGUINS)
        write_table(table, args.output)
        if args.output != "-":
            console.note(f"wrote {len(table)} rows to {args.output!r}")
        console.note(_CREDIT)
        return Summary({"rows": len(table)})

    facts: dict[str, object] = {}
    for step, (title, command) in enumerate(_STEPS.items(), 1):
        if not args.json:
            console.show(Summary(blocks=[f"{step}. {title}", f"$ vecinos {command}", ""]))
        with chdir(PENGUINS.parent):
            result = execute(parse(command.split()))
        facts = result.to_dict() | facts
        if not args.json:
            console.show(f"{result}\n")
    return Summary(facts, ["To try these yourself: vecinos demo -o penguins.csv", _CREDIT])
