"""The library's keyword arguments, as a command spells them."""

import shlex
from collections.abc import Sequence
from typing import Any

from vecinos.runtime.errors import Argument

# Elsewhere the keyword skip_rows is the option --skip-rows.
_RENAMED = {
    "cv": "--folds",
    "include_ties": "--ties",
    "select": "--method",
    "random_state": "--seed",
    "scale": "--no-scale",
    "test": "new",
    "text_model": "--model",
}
_COMMANDS = {"KNeighborsClassifier": "classify", "KNeighborsRegressor": "regress"}


def spell(argument: Argument, parameters: Sequence[Any]) -> str:
    """The argument as one of a command's Typer parameters, or unchanged if it is none of them."""
    name, value = argument
    if name == "estimator" and (command := _COMMANDS.get(type(value).__name__)):
        return f"vecinos {command}"
    wanted = {_RENAMED.get(name), f"--{name.replace('_', '-')}", f"-{name}"}
    found = next((parameter for parameter in parameters if wanted & {*parameter.opts}), None)
    if found is None:
        return str(argument)
    if found.param_type_name == "argument":
        return str(found.metavar)
    flag: str = (
        found.secondary_opts[0] if value is False and found.secondary_opts else found.opts[0]
    )
    if found.is_flag or value is None or value is ...:
        return flag
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return f"{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"
