"""Declaring an estimator's parameters as fields."""

from dataclasses import dataclass, field
from typing import NoReturn, TypeVar, dataclass_transform

Class = TypeVar("Class", bound=type)
_FIELDS = "__dataclass_fields__"


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def parameters(cls: Class) -> Class:
    """Make an estimator's fields its parameters, as a dataclass does.

    It still looks like a plain class. Dask builds any dataclass that it meets anew from its fields,
    which would lose the fit.
    """
    dataclass(eq=False, repr=False)(cls)
    # A subclass, such as a user's own dataclass, finds the fields in this base.
    declared = {name: getattr(cls, name) for name in (_FIELDS, "__dataclass_params__")}
    cls.__bases__ = (type("Parameters", (), declared), *cls.__bases__)
    setattr(cls, _FIELDS, _Absent())
    return cls


class _Absent:
    """Hides an inherited attribute."""

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise AttributeError(_FIELDS)
