"""What `TableIndex` and `TableRecommender` share: their saved state, and their command's files."""

import os
from typing import Any, ClassVar, Self

import polars as pl
from sklearn.utils.validation import check_is_fitted

from vecinos.runtime.errors import InputError, Message
from vecinos.runtime.files import StrPath
from vecinos.runtime.notes import Caution
from vecinos.storage.estimator import Estimator, atomic
from vecinos.storage.fields import Record
from vecinos.storage.files import load_with_description, save_with_description
from vecinos.storage.models import read_model, read_unfitted, write_unfitted
from vecinos.workflow.summary import Summary


class TableEstimator(Estimator):
    """An estimator on a table. What it learns is a plain estimator and a description of the table.

    `save` writes the whole. A command writes the plain estimator, which is what `vecinos.load` has
    always returned for such a file, with the description beside it. `load` here opens both.
    """

    _plain: ClassVar[tuple[type, ...]]
    _content: Any  # has `estimator` and `description()`
    notes_: list[Message]

    @staticmethod
    def _described(estimator: Any, description: Record) -> Any:
        """The content that has this description, which is empty for a plain estimator."""
        raise NotImplementedError

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Open a file from `vecinos.save`, or from the command's --save."""
        (estimator, description), name = load_with_description(path), repr(os.fspath(path))
        if isinstance(estimator, cls):
            return estimator
        if not isinstance(estimator, cls._plain):
            raise InputError(f"{name} holds a {type(estimator).__name__}, not a {cls.__name__}")
        try:
            record: Record = (description or {}) | {"estimator": estimator}
            settings = read_unfitted(record["owner"]).get_params() if "owner" in record else {}
            return cls(**settings)._adopt(record)
        except InputError as error:
            raise InputError(f"{name} is damaged or incomplete: ", error.message) from error
        except (
            AttributeError,
            KeyError,
            TypeError,
            ValueError,
            pl.exceptions.PolarsError,
        ) as error:
            raise InputError(f"{name} has a damaged description of its table") from error

    def _save_as_estimator(self, path: StrPath) -> None:
        state = self._write_state() | {"owner": write_unfitted(self)}
        save_with_description(state.pop("estimator"), path, state)

    @atomic
    def _adopt(self, record: Record) -> Self:
        self._read_state(record)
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
        notes = record.get("notes", [])
        self.notes_ = [(Caution if warns else Message)(str(text)) for text, warns in notes]

    def _repr_html_(self) -> str:
        return Summary(blocks=[" ".join(repr(self).split())]).html(getattr(self, "notes_", ()))
