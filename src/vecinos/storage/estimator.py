"""The base class of every estimator: its saved state, and changes that are whole or not at all."""

import os
import threading
import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator

from vecinos.metrics.base import Metric
from vecinos.metrics.registry import read_metric
from vecinos.storage import fields
from vecinos.storage.archive import VERSION
from vecinos.storage.fields import Record, require
from vecinos.storage.legacy import dask_pickles, pickles

Method = TypeVar("Method", bound=Callable[..., Any])

KINDS: dict[str, type["Estimator"]] = {}

_STATE = "_vecinos_state"  # the key of the versioned part of a pickle
_locks: dict[int, threading.RLock] = {}  # by the estimator's id, and so in no pickle or copy
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_locks.clear)  # their holders do not exist in the child


class Estimator(BaseEstimator):
    """An estimator that is saved, pickled and copied through a record of what it has learnt.

    A subclass names its kind, as in `class KMeans(Estimator, kind="kmeans")`. Kinds are in users'
    files, so they never change. It writes and reads its record, marks the methods that change it
    with `@atomic`, and those that read its fitted state with `@snapshot`.
    """

    _kind: ClassVar[str | None] = None
    _learnt: frozenset[str] = frozenset()  # the attributes that the record stands for

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A user's subclass inherits the record. One of ours that names no kind has none.
        if kind or cls.__module__.startswith("vecinos."):
            cls._kind = kind
        if kind:
            KINDS[kind] = cls

    def _write_state(self) -> Record:
        """What `fit` has learnt, as plain values, arrays, `write_table`s and fitted estimators."""
        raise NotImplementedError

    def _read_state(self, record: Record) -> None:
        """Check a record and restore its attributes. The parameters and columns are already set."""
        raise NotImplementedError

    def _check_loaded(self) -> None:
        """Refuse parameters that a model file must not hold. A pickle may hold any."""

    def _write_fitted(self) -> Record:
        columns = None
        if hasattr(self, "n_features_in_"):
            names = getattr(self, "feature_names_in_", None)
            columns = {
                "count": int(self.n_features_in_),
                "names": None if names is None else list(map(str, names)),
            }
        return {"columns": columns, "fitted": self._write_state()}

    def _read_fitted(self, record: Record) -> None:
        before = set(self.__dict__)
        if (columns := record["columns"]) is not None:
            self.n_features_in_: int = fields.count(columns, "count", least=1)
            if columns["names"] is not None:
                self.feature_names_in_: Any = np.array(fields.texts(columns, "names"), object)
                require(len(columns["names"]) == columns["count"], "a column has no name")
        self._read_state(record["fitted"])
        self._learnt = frozenset(self.__dict__.keys() - before)

    def _with_attributes(self, attributes: dict[str, Any]) -> Self:
        other = object.__new__(type(self))
        other.__dict__ = attributes
        return other

    def _unlearnt_attributes(self) -> dict[str, Any]:
        """The parameters, and whatever the user or scikit-learn has set."""
        learnt = {*self._learnt, "_learnt"}
        return {name: value for name, value in self.__dict__.copy().items() if name not in learnt}

    def __getstate__(self) -> dict[str, Any]:
        model = self._with_attributes(self.__dict__.copy())
        attributes, state = model.__dict__, dict[str, Any](version=VERSION)
        # Fitted attributes that were set or deleted by hand are pickled as they are.
        is_intact = model._learnt - attributes.keys() <= {"feature_names_in_"}
        if model._kind and model._learnt and is_intact:
            attributes, state = model._unlearnt_attributes(), state | model._write_fitted()
        if isinstance(attributes.get("metric"), Metric):
            state["metric"] = attributes.pop("metric").state()
        return attributes | {_STATE: state}

    def __dask_tokenize__(self) -> Any:
        """Dask would know a dataclass by its fields alone, and take one fit for another."""
        from dask.base import normalize_token

        return normalize_token((type(self), self.__getstate__()))

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        attributes = dict(pickled)
        state = attributes.pop(_STATE, {"version": VERSION} if "_learnt" in pickled else None)
        state = state or pickles.extract_state(self._kind, attributes)
        if self._kind is None:
            dask_pickles.rename_attributes(attributes)
        require(state["version"] <= VERSION, "This pickle is from a newer vecinos. Upgrade it.")
        self.__dict__.update(attributes)
        if "metric" in state:
            self.metric: Any = read_metric(state["metric"])
        if "fitted" in state:
            self._read_fitted(state)


def atomic(method: Method) -> Method:
    """Run a method on a draft of the estimator, and publish the draft in one step if it returns.

    Writers take turns. The draft of a method named `fit…` starts unfitted. Any other draft shares
    the fitted attributes' values with the live model, so replace them: never change one in place.
    """
    starts_unfitted = method.__name__.startswith("fit")

    @wraps(method)
    def run(self: Estimator, *args: Any, **kwargs: Any) -> Any:
        with _lock_of(self):
            old = self.__dict__.copy()
            start = self._unlearnt_attributes() if starts_unfitted else old
            draft = self._with_attributes(start.copy())
            result = method(draft, *args, **kwargs)
            new = draft.__dict__
            if "_learnt" not in new:
                new["_learnt"] = frozenset(new.keys() - start.keys())
            # A parameter that another thread has set meanwhile keeps its new value.
            live = self.__dict__.copy().items()
            self.__dict__ = new | {name: now for name, now in live if old.get(name, old) is not now}
        return self if result is draft else result

    return cast(Method, run)


def snapshot(method: Method) -> Method:
    """Run a method on the model as it is now, whatever is published meanwhile. It takes no lock."""

    @wraps(method)
    def run(self: Estimator, *args: Any, **kwargs: Any) -> Any:
        return method(self._with_attributes(self.__dict__), *args, **kwargs)

    return cast(Method, run)


def _lock_of(model: Estimator) -> threading.RLock:
    if id(model) not in _locks:
        weakref.finalize(model, _locks.pop, id(model), None)
    return _locks.setdefault(id(model), threading.RLock())
