"""From words to a command's dataclass of arguments, and from there to the module that runs it."""

import dataclasses
import inspect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from vecinos import __version__
from vecinos.cli import console


def parse(commands: Sequence[type], words: Sequence[str]) -> Any:
    """An instance of one of `commands`, or an exit status if there is nothing more to do."""
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,  # Rich's help takes longer to import than all the rest
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_vecinos)
    for command in commands:
        app.command(command.__name__.lower(), cls=_Command)(_as_function(command))
    root = typer.main.get_command(app)
    return root.main(list(words) or ["--help"], "vecinos", standalone_mode=False)


def execute(args: Any) -> console.Result:
    """Run a parsed command."""
    module = import_module(f"vecinos.cli.{type(args).__name__.lower()}")
    result: console.Result = module.run(args)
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


def _as_function(command: type) -> Callable[..., Any]:
    """Typer reads a function's signature, so spell out the command's groups of options as one."""

    def build(**values: Any) -> Any:
        return _build(command, values)

    parameters = list(_parameters(command))
    build.__doc__ = command.__doc__
    build.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    vars(build)["__signature__"] = inspect.Signature(parameters)
    return build


def _is_group(annotation: Any) -> bool:
    return isinstance(annotation, type) and dataclasses.is_dataclass(annotation)


def _parameters(group: type) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(group).parameters.values():
        if _is_group(parameter.annotation):
            yield from _parameters(parameter.annotation)
        else:
            yield parameter


def _build(group: type, values: dict[str, Any]) -> Any:
    return group(
        **{
            name: _build(field.annotation, values) if _is_group(field.annotation) else values[name]
            for name, field in inspect.signature(group).parameters.items()
        }
    )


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
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)
