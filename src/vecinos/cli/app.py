"""From words to a command's dataclass of arguments, and from there to the module that runs it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from vecinos import __version__
from vecinos.cli import console
from vecinos.cli.commands import COMMANDS, name_of
from vecinos.workflow.evaluation.summary import Summary

if TYPE_CHECKING:
    from vecinos.workflow.evaluation.result import Evaluation

# In the order of the help: what is asked, and then how it is answered.
_HEADINGS = [
    *("Arguments", "Question", "Clustering", "Ratings", "Columns", "Text"),
    *("Rule", "Distance", "Rejection", "Selection", "Evaluation", "Output", "Reading", "Options"),
]


def parse(words: Sequence[str]) -> Any:
    """An instance of one of the `COMMANDS`, or an exit status if there is nothing more to do."""
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,  # Rich's help takes longer to import than all the rest
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_vecinos)
    # Typer takes milliseconds to build each command, so only the help and a typo get them all.
    named = [command for command in COMMANDS if name_of(command) in words[:1]]
    for command in named or COMMANDS:
        app.command(name_of(command), cls=_Command)(command)
    root = typer.main.get_command(app)
    return root.main(list(words) or ["--help"], "vecinos", standalone_mode=False)


def execute(args: Any) -> "Evaluation | Summary":
    """Run a parsed command."""
    module = import_module(f"vecinos.cli.{COMMANDS[type(args)]}")
    result: Evaluation | Summary = getattr(module, name_of(type(args)))(args)
    return result


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"vecinos {__version__}")
        raise typer.Exit


def _vecinos(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Learn from a table by its rows' nearest neighbours. Start with: vecinos demo"""


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Tell the console of the options, and say where a later one overrides an earlier."""
        console.spell_for(self.params)
        _, _, occurrences = self.make_parser(ctx).parse_args([*args])
        for option, times in Counter[Any](occurrences).items():
            if times > 1 and not option.multiple and (option.secondary_opts or not option.is_flag):
                flags = "/".join([option.opts[0], *option.secondary_opts])
                console.note(f"{flags} is given {times} times, so the last overrides the rest")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Plain help, with each option under the heading of its `rich_help_panel`."""
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
                sections[getattr(parameter, "rich_help_panel", None) or usual].append(record)
        for heading in sorted(sections, key=lambda heading: _HEADINGS.index(heading.split()[0])):
            with formatter.section(heading):
                formatter.write_dl(sections[heading])
