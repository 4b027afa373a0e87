"""The lists that options take: 1,15,51 or 2-10, and bad=5,good=1."""

import math
import re
from collections.abc import Collection, Iterable

from vecinos.runtime.errors import InputError
from vecinos.tables.wording import listing, quote

_MOST_COUNTS = 10_000
_PAIR = r"(.+?)=([^,=]*)(?:,|$)"  # a name may hold commas and equals signs of its own


def items(texts: Iterable[str] | None, whole: Collection[str] = ()) -> list[str]:
    """The items of an option that is repeated or has commas. Names in `whole` keep theirs."""
    parts = (
        part for text in texts or () for part in ([text] if text in whole else text.split(","))
    )
    return [part.strip() for part in parts if part.strip()]


def counts(text: str, option: str, words: str = "") -> list[int]:
    """Whole numbers from 1, in ascending order."""
    found: set[int] = set()
    for item in items([text]) or [""]:
        span = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", item)
        first, last = (int(span[1]), int(span[2] or span[1])) if span else (0, 0)
        if not 1 <= first <= last < first + _MOST_COUNTS:
            raise InputError(
                f"{option} takes {words}a whole number from 1, a list such as 1,15,51 or a short "
                f"range such as 2-10, not {quote(text)}"
            )
        found.update(range(first, last + 1))
    return sorted(found)


def weight(text: str, option: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise InputError(f"{option} has {quote(text)} where it needs a number, 0 or more")
    return value


def named_weights(text: str, option: str, names: list[str], words: str) -> dict[str, float]:
    """From name=number pairs, a weight for each of `names`; 1 for those not given."""
    weights = dict.fromkeys(names, 1.0)
    if not re.fullmatch(f"(?:{_PAIR})++", text):
        raise InputError(f"{option} takes {words} or pairs such as a=2,b=1, not {quote(text)}")
    for name, number in re.findall(_PAIR, text):
        weights[known(name.strip(), option, names)] = weight(number, option)
    return weights


def known(name: str, option: str, names: list[str]) -> str:
    if name not in names:
        raise InputError(f"{option} has {quote(name)}, which is none of {listing(names, 30)}")
    return name


def spelt(numbers: list[int]) -> str:
    """The reverse of `counts`, in words."""
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return f"{numbers[0]} to {numbers[-1]}"
    return ", ".join(map(str, numbers))
