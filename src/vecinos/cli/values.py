"""From the text of an option to its value in Python. Each takes the option's name, for errors."""

import re
from typing import Any

from vecinos.runtime.errors import InputError

_MOST_COUNTS = 10_000
_PAIR = r"(.+?)=([^,=]*)(?:,|$)"  # a name may hold commas and equals signs of its own


def keyword(text: str, option: str = "") -> str:
    """A name of the library's, whatever its case and with - for _."""
    return text.strip().lower().replace("-", "_") if text.strip()[:1].isalpha() else text


def negation(is_given: bool, option: str) -> bool:
    return not is_given


def counts(text: str, option: str, words: tuple[str, ...] = ("sqrt", "loo")) -> Any:
    """One of the words, or a number, or a list of them."""
    if (text := keyword(text)) in words:
        return text
    found: set[int] = set()
    for item in _items(text):
        span = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", item)
        first, last = (int(span[1]), int(span[2] or span[1])) if span else (0, 0)
        if not 1 <= first <= last < first + _MOST_COUNTS:
            raise InputError(
                f"{option} takes {', '.join(words)}, a whole number from 1, a list such as 1,15,51 "
                f"or a short range such as 2-10, not {text!r:.60}"
            )
        found.update(range(first, last + 1))
    return sorted(found) if len(found) > 1 else found.pop()


def weights(text: str, option: str) -> Any:
    """A name, a list of numbers, or pairs such as bad=5,good=1."""
    if "=" in text:
        if not re.fullmatch(f"(?:{_PAIR})++", text):
            raise InputError(f"{option} takes pairs such as a=2,b=1, not {text!r:.60}")
        pairs = [(name.strip(), _number(value, option)) for name, value in re.findall(_PAIR, text)]
        for name, weight in pairs:
            if (name, weight) not in dict(pairs).items():
                raise InputError(f"{option} gives {name!r:.60} more than one weight")
        return dict(pairs)
    if text.strip()[:1].isalpha():
        return keyword(text)
    return [_number(item, option) for item in _items(text)]


def point(text: str, option: str) -> list[float]:
    return [_number(item, option, "a number") for item in text.split(",")]


def votes(text: str, option: str) -> int | str:
    if (text := keyword(text)) != "majority" and not text.isdecimal():
        raise InputError(f"{option} takes a whole number or majority, not {text!r:.60}")
    return int(text) if text.isdecimal() else text


def _items(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()] or [""]


def _number(text: str, option: str, wanted: str = "a number, 0 or more") -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option} has {text!r:.60} where it needs {wanted}") from None


def column_or_none(text: str, option: str) -> str | bool:
    return False if text.lower() == "none" else text
