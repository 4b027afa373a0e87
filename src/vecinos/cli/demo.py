"""`vecinos demo`"""

from contextlib import chdir
from pathlib import Path

from vecinos.cli import console, outputs
from vecinos.cli.app import execute, parse
from vecinos.cli.commands import COMMANDS, Demo
from vecinos.cli.console import Result
from vecinos.tables import open_table, write_table

PENGUINS = Path(__file__).with_name("data") / "penguins.csv"

_CREDIT = "Palmer penguins, by K. Gorman, Palmer Station LTER, A. Horst and A. Hill (CC0)."
_STEPS = {
    "Tell three species of penguin apart": "classify penguins.csv --ignore year",
    "Keep only the rows that matter": "select penguins.csv --ignore year --method wilson,hart",
    "Look for groups, with no labels": "cluster penguins.csv --features 2-5 --target class -k 3",
}


def run(args: Demo) -> Result:
    outputs.check_outputs(args.output, [str(PENGUINS)])
    if args.output.table is not None:
        table = open_table(PENGUINS)
        write_table(table, args.output.table)
        if args.output.table != "-":
            console.note(f"wrote {len(table)} rows to {args.output.table!r}")
        console.note(_CREDIT)
        return Result({"rows": len(table)})

    facts: dict[str, object] = {}
    for step, (title, command) in enumerate(_STEPS.items(), 1):
        if not args.output.json:
            console.show(Result(blocks=[f"{step}. {title}", f"$ vecinos {command}", ""]))
        with chdir(PENGUINS.parent):
            result = execute(parse(COMMANDS, command.split()))
        facts = result.facts | facts
        if not args.output.json:
            console.show(Result(blocks=[*result.blocks, ""]))
    return Result(facts, ["To try these yourself: vecinos demo -o penguins.csv", _CREDIT])
