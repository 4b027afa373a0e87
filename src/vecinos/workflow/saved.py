"""What the estimators on tables share: their saved state, and their commands' files."""

import os
from typing import Any, ClassVar, Self

import polars as pl
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from vecinos.runtime.errors import InputError, Message
from vecinos.runtime.files import StrPath
from vecinos.runtime.notes import Caution
from vecinos.storage.estimator import Estimator, atomic
from vecinos.storage.fields import Record
from vecinos.storage.files import load_with_description, save_with_description
from vecinos.storage.models import read_model, read_unfitted, write_unfitted
from vecinos.workflow.summary import Summary

_DAMAGE = AttributeError, KeyError, TypeError, ValueError, pl.exceptions.PolarsError


class TableEstimator(Estimator):
    """An estimator on a table. What it learns is a plain estimator and a description of the table.

    `save` writes the whole. A command writes the plain estimator, which is what `vecinos.load` has
    always returned for such a file, with the description beside it. `load` here opens both.
    """

    _plain: ClassVar[tuple[type, ...]]
    _not_plain: ClassVar[str] = ""  # what to say of any other estimator
    _content: Any  # has `estimator` and `description()`
    notes_: list[Message]

    @staticmethod
    def _described(estimator: Any, description: Record) -> Any:
        """The content that has this description, which is empty for a plain estimator."""
        raise NotImplementedError

    @staticmethod
    def _arguments_of(content: Any) -> dict[str, Any]:
        """For a file of the first release, which does not list its command's options."""
        return {}

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Open a file from `vecinos.save`, or one that a command saved."""
        (estimator, description), name = load_with_description(path), repr(os.fspath(path))
        if isinstance(estimator, cls):
            return estimator
        if not isinstance(estimator, cls._plain):
            fault = cls._not_plain or f"not a {cls.__name__}"
            raise InputError(f"{name} holds a {type(estimator).__name__}, {fault}")
        try:
            record = description or {}
            content = cls._described(estimator, record)
            owner = read_unfitted(record["owner"]) if "owner" in record else None
            arguments = owner.get_params(deep=False) if owner else cls._arguments_of(content)
            return cls(**arguments)._adopt(content, _read_notes(record))
        except InputError as error:
            raise InputError(f"{name} is damaged or incomplete: ", error.message) from error
        except _DAMAGE as error:
            raise InputError(f"{name} has a damaged description of its table") from error

    def _save_as_estimator(self, path: StrPath) -> None:
        owner = clone(self).set_params(verbose=False)
        state = self._write_state() | {"owner": write_unfitted(owner)}
        save_with_description(state.pop("estimator"), path, state)

    @atomic
    def _adopt(self, content: Any, notes: list[Message]) -> Self:
        self._content, self.notes_ = content, [*notes]
        return self

    def _fitted(self) -> Any:
        check_is_fitted(self, "notes_")
        return self._content

    def _write_state(self) -> Record:
        notes = [[str(note), isinstance(note, Caution)] for note in self.notes_]
        return {"estimator": self._content.estimator, "notes": notes, **self._content.description()}

    def _read_state(self, record: Record) -> None:
        description = {key: value for key, value in record.items() if key != "estimator"}
        self._content = self._described(read_model(record["estimator"]), description)
        self.notes_ = _read_notes(record)

    def _summary(self) -> Summary:
        """What a notebook shows of a fitted estimator, between its arguments and its notes."""
        return Summary()

    def _repr_html_(self) -> str:
        learnt = self._summary().blocks if hasattr(self, "notes_") else []
        summary = Summary(blocks=[" ".join(repr(self).split()), *learnt])
        return summary.html(getattr(self, "notes_", ()))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """A notebook asks for this first, and scikit-learn's would show its own diagram."""
        return {"text/plain": repr(self), "text/html": self._repr_html_()}


def _read_notes(record: Record) -> list[Message]:
    return [(Caution if warns else Message)(str(text)) for text, warns in record.get("notes", [])]
