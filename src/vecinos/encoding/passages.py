"""Cutting a long text into passages."""

import re

_LONGEST_SHORT_TEXT = 1000  # characters
_LONGEST = 400  # about 100 tokens, where the shortest-sighted models read 128
_BOUNDARIES = re.compile(r".*(?:[.!?] |[\u3002\uff01\uff1f\u0964])"), re.compile(r".* ")


def passages_of(text: str) -> list[str]:
    """A short text as it is, or passages that end with a sentence where one is near."""
    if len(text) <= _LONGEST_SHORT_TEXT:
        return [text]
    text, passages, start = " ".join(text.split()), [], 0
    while (left := len(text) - start) > _LONGEST:
        # The last passage must be no scrap, in which one shared word would score too well.
        size = min(_LONGEST, 2 * left // 3)
        found = (boundary.match(text, start + size // 2, start + size) for boundary in _BOUNDARIES)
        stop = next((match.end() for match in found if match), start + size)
        passages.append(text[start:stop].strip())
        start = stop
    return [*passages, text[start:].strip()]
