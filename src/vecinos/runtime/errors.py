"""Messages for the user, and the one error that bad input raises."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self


class Argument(NamedTuple):
    """A keyword argument that a message recommends, with a value to suggest or `...` for any."""

    name: str
    value: object = None

    def __str__(self) -> str:
        if self.value is None:
            return self.name
        return f"{self.name}={'...' if self.value is ... else repr(self.value)}"


class Private(str):
    """A part of a message for whoever runs the job, which no model file or report repeats."""


class Message(str):
    """Text that names arguments as Python spells them, and that a command line can respell.

    >>> note = Message("read 1,5 as a number; see ", Argument("decimal", ","))
    >>> note
    "read 1,5 as a number; see decimal=','"
    >>> note.spelt(lambda argument: argument.name.upper())
    'read 1,5 as a number; see DECIMAL'
    """

    parts: tuple[str | Argument, ...]

    def __new__(cls, *parts: str | Argument) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        nested = (part.parts if isinstance(part, Message) else (part,) for part in parts)
        message.parts = tuple(part for group in nested for part in group)
        return message

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.parts

    def shared(self) -> Self:
        """Without its private parts."""
        return type(self)(*(part for part in self.parts if not isinstance(part, Private)))

    def spelt(self, spell: Callable[[Argument], str]) -> str:
        return "".join(spell(part) if isinstance(part, Argument) else part for part in self.parts)


def see(*names: str) -> Message:
    """The end of a message, pointing to the arguments that decide the matter.

    >>> Message("no table was found", see("delimiter", "skip_rows"))
    'no table was found (see delimiter=... and skip_rows=...)'
    """
    parts = [part for name in names for part in (" and ", Argument(name, ...))]
    return Message(" (see ", *parts[1:], ")")


class InputError(ValueError):
    """Data or arguments that cannot be used. It takes the parts of a `Message`."""

    def __init__(self, *parts: str | Argument) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)

    @property
    def argument(self) -> str | None:
        """The name of the argument that decides the matter, if one does."""
        return next((p.name for p in self.message.parts if isinstance(p, Argument)), None)
