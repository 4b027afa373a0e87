"""Users' text inside our messages and column names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from vecinos.runtime.errors import Argument, Message

_ACCENT = re.compile(r"[\u0300-\u036f]")


def quote(value: object) -> str:
    """Quoted, cut short and with control characters escaped, so that a terminal only shows it."""
    text = str(value)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def listing(values: Sequence[object], at_most: int = 12) -> str:
    shown = ", ".join(map(quote, values[:at_most]))
    return shown if len(values) <= at_most else f"{shown} and {len(values) - at_most:,} more"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def either(name: str, first: object, second: object) -> Message:
    """The two values of an argument between which the user must choose."""
    return Message(Argument(name, first), " or ", Argument(name, second))


def name_key(name: str) -> str:
    """Column names match whatever their case, underscores, spacing, accents or width."""
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", name).casefold())
    # The apostrophe is the guard that `write_table` puts on a formula.
    return " ".join(bare.replace("_", " ").split()).lstrip("'")


def unique_names(names: Iterable[str]) -> list[str]:
    """The names, with a repeated one as name_2, name_3 and so on."""
    names = list(names)
    taken, repeats = set(names), Counter[str]()
    for at, name in enumerate(names):
        repeats[name] += 1
        if repeats[name] > 1:
            while f"{name}_{repeats[name]}" in taken:
                repeats[name] += 1
            names[at] = f"{name}_{repeats[name]}"
            taken.add(names[at])
    return names
