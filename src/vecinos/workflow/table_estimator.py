"""What the estimators on tables share: their saved state, and their notes."""

import os
from typing import Any, ClassVar, Self

import polars as pl
from sklearn.utils.validation import check_is_fitted

from vecinos.runtime.errors import InputError, Message
from vecinos.runtime.files import StrPath
from vecinos.runtime.forks import check_polars_works
from vecinos.runtime.notes import Caution
from vecinos.storage.estimator import Estimator, atomic
from vecinos.storage.fields import Record
from vecinos.storage.files import load
from vecinos.storage.models import read_model
from vecinos.workflow.evaluation.summary import Summary


class TableEstimator(Estimator):
    """An estimator on a table. It learns a plain estimator and a description of the table."""

    _plain: ClassVar[tuple[type, ...]]
    _not_plain: ClassVar[str] = ""  # what to say of any other estimator
    _content: Any  # has `estimator` and `description()`
    notes_: list[Message]

    @staticmethod
    def _described(estimator: Any, description: Record) -> Any:
        """The content that has this description, which is empty for a plain estimator."""
        raise NotImplementedError

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Open a file from `vecinos.save`, or one that a command saved."""
        model, name = load(path), repr(os.fspath(path))
        if isinstance(model, cls):
            return model
        if not isinstance(model, cls._plain):
            fault = cls._not_plain or f"not a {cls.__name__}"
            raise InputError(f"{name} holds a {type(model).__name__}, {fault}")
        try:
            return cls._around(model, {})
        except InputError as error:
            raise InputError(f"{name} is damaged or incomplete: ", error.message) from error

    @classmethod
    def _around(cls, estimator: Any, description: Record) -> Self:
        """The whole of a plain estimator and its description."""
        check_polars_works()
        return cls()._adopt(cls._described(estimator, description), _read_notes(description))

    @atomic
    def _adopt(self, content: Any, notes: list[Message]) -> Self:
        self._content, self.notes_ = content, [*notes]
        return self

    def _fitted(self) -> Any:
        check_is_fitted(self, "notes_")
        check_polars_works()
        return self._content

    def _write_state(self) -> Record:
        notes = [[str(note.shared()), isinstance(note, Caution)] for note in self.notes_]
        return {"estimator": self._content.estimator, "notes": notes, **self._content.description()}

    def _read_state(self, record: Record) -> None:
        check_polars_works()
        description = {key: value for key, value in record.items() if key != "estimator"}
        try:
            self._content = self._described(read_model(record["estimator"]), description)
        except pl.exceptions.PolarsError as error:
            raise ValueError("the description of its table is damaged") from error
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
