"""Users' text inside our messages and column names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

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


def name_key(name: str) -> str:
    """Column names match whatever their case, underscores, spacing, accents or width."""
    words = (
        _ACCENT.sub("", unicodedata.normalize("NFKD", name).casefold()).replace("_", " ").split()
    )
    return " ".join(words).lstrip("'")  # the guard that `write_table` puts on a formula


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
