"""From a command's options to the keywords of a `TableModel`, in Python's types."""

import re
from typing import Any

from vecinos.cli import console
from vecinos.cli.options import flag, given, keyword
from vecinos.runtime.errors import InputError
from vecinos.tables.wording import quote

_MOST_COUNTS = 10_000
_PAIR = r"(.+?)=([^,=]*)(?:,|$)"  # a name may hold commas and equals signs of its own
_RENAMED = {"k": "n_neighbors", "ties": "include_ties", "model": "text_model"}


def keywords(*groups: Any) -> dict[str, Any]:
    """The options of these groups that the user has set."""
    options = {name: value for group in groups for name, value in given(group).items()}
    for name in options.keys() & _PARSERS.keys():
        options[name] = _PARSERS[name](options[name], flag(name))
    if options.pop("no_scale", False):
        options["scale"] = False
    return {_RENAMED.get(name, name): value for name, value in options.items()}


def model_keywords(args: Any, *groups: Any) -> dict[str, Any]:
    """The same, with those that every command that learns has."""
    always = {"random_state": args.seed, "verbose": console.shows_progress()}
    return keywords(args.columns, *groups) | always


def _items(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()] or [""]


def counts(text: str, option: str, words: tuple[str, ...] = ("sqrt", "loo")) -> Any:
    """One of the words, or a number, or a list of them."""
    if text in words:
        return text
    found: set[int] = set()
    for item in _items(text):
        span = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", item)
        first, last = (int(span[1]), int(span[2] or span[1])) if span else (0, 0)
        if not 1 <= first <= last < first + _MOST_COUNTS:
            raise InputError(
                f"{option} takes {', '.join(words)}, a whole number from 1, a list such as 1,15,51 "
                f"or a short range such as 2-10, not {quote(text)}"
            )
        found.update(range(first, last + 1))
    return sorted(found) if len(found) > 1 else found.pop()


def _weights(text: str, option: str) -> Any:
    """A name, a list of numbers, or pairs such as bad=5,good=1."""
    if "=" in text:
        if not re.fullmatch(f"(?:{_PAIR})++", text):
            raise InputError(f"{option} takes pairs such as a=2,b=1, not {quote(text)}")
        pairs = [(name.strip(), _number(value, option)) for name, value in re.findall(_PAIR, text)]
        for name, weight in pairs:
            if (name, weight) not in dict(pairs).items():
                raise InputError(f"{option} gives {quote(name)} more than one weight")
        return dict(pairs)
    if text.strip()[:1].isalpha():
        return keyword(text)
    return [_number(item, option) for item in _items(text)]


def point(text: str, option: str) -> list[float]:
    return [_number(item, option, "a number") for item in text.split(",")]


def _number(text: str, option: str, wanted: str = "a number, 0 or more") -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option} has {quote(text)} where it needs {wanted}") from None


def _votes(text: str, option: str) -> int | str:
    if text != "majority" and not text.isdecimal():
        raise InputError(f"{option} takes a whole number or majority, not {quote(text)}")
    return int(text) if text.isdecimal() else text


_PARSERS = {"k": counts, "min_votes": _votes}
_PARSERS |= dict.fromkeys(["weights", "class_weight", "feature_weights"], _weights)
