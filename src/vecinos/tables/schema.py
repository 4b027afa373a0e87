"""The training table's columns, and new data read against them."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import polars as pl

from vecinos.runtime.errors import InputError
from vecinos.storage.legacy.schemas import current_schema
from vecinos.tables.raw_table import RawTable
from vecinos.tables.values.types import ColumnType
from vecinos.tables.wording import count, listing

_BOOLEANS = {"TRUE": "true", "True": "true", "FALSE": "false", "False": "false"}


@dataclass(frozen=True)
class Schema:
    """What a model must remember of its training table. `choose_features` makes one.

    Attributes
    ----------
    types : dict of str to ColumnType
        The features, in order, with what each holds.
    target : str or None
        The label column.
    columns : list of str
        All the table's columns, to place those of a file with no header.
    has_header, missing
        How the table was written.
    id, blank_label
        As in `TableModel`.
    target_type : ColumnType or None
        That of a numeric target.
    """

    types: dict[str, ColumnType]
    target: str | None
    columns: list[str]
    has_header: bool
    missing: list[str]
    id: str | None = None
    blank_label: str | None = None
    target_type: ColumnType | None = None

    @property
    def names(self) -> list[str]:
        """The features' names."""
        return list(self.types)

    @property
    def categorical(self) -> list[str]:
        return [name for name, column_type in self.types.items() if column_type.kind == "category"]

    @property
    def vectors(self) -> str | None:
        """The column of vectors, which is then the only feature."""
        return next((name for name, found in self.types.items() if found.kind == "vector"), None)

    @property
    def target_unit(self) -> str | None:
        return self.target_type.unit if self.target_type else None

    @property
    def named_columns(self) -> list[str]:
        return self.columns if self.has_header else []

    def features(self, table: RawTable) -> pl.DataFrame:
        """Every row of the table: Float64 numbers and dates, String categories, and nulls."""
        places = self.locate(table)
        if absent := [name for name in self.types if name not in places]:
            raise InputError(
                f"{table.source} lacks {count(len(absent), 'column')} of the training table: "
                f"{listing(absent)}; it has {listing(table.names)}"
            )
        columns = {}
        for name, learnt in self.types.items():
            if learnt.kind == "category":
                columns[name] = _with_plain_booleans(table.categories(places[name]))
            else:
                columns[name] = table.use(places[name], learnt)
        return pl.DataFrame(columns)

    def find_target(self, table: RawTable) -> str | None:
        """The table's label column, if it has one with any label in it."""
        if self.target is None or (name := self.locate(table).get(self.target)) is None:
            return None
        is_missing = table.texts(name).str.strip_chars().is_in(["", "?", *self.missing])
        return None if is_missing.all() else name

    def target_numbers(self, table: RawTable, name: str) -> pl.Series:
        """A numeric target in the unit that was learnt, as a feature would be."""
        column_type = self.target_type or ColumnType("number")
        # Beside bare numbers, only a % sign says that the scale is another.
        must_agree = column_type.unit or table.texts(name).str.contains("%", literal=True).any()
        return table.use(name, column_type if must_agree else replace(column_type, unit=None))

    def locate(self, table: RawTable) -> dict[str, str]:
        """The table's name for each training column that it has."""
        by_name = {name: match for name in self.columns if (match := table.match(name))}
        # An exact name is not also a loose match for its duplicate in another case.
        by_name = {n: match for n, match in by_name.items() if match == n or match not in by_name}
        if table.has_header and (self.has_header or by_name.keys() >= self.types.keys()):
            return by_name
        unlabeled = [name for name in self.columns if name != self.target]
        layouts = [self.columns, unlabeled, self.names]
        for layout in layouts:
            if len(layout) == len(table.names):
                return dict(zip(layout, table.names, strict=True))
        raise InputError(
            f"{table.source} has {count(len(table.names), 'column')}, but without names to match "
            f"them by it needs {' or '.join(map(str, sorted(set(map(len, layouts)))))}, "
            "in the training table's order"
        )

    def to_json(self) -> dict[str, Any]:
        """Plain dicts, lists and strings. Features are a list, since JSON objects have no order."""
        content = json.loads(json.dumps(asdict(self)))
        features = [{"name": name, **fields} for name, fields in content.pop("types").items()]
        return {"features": features, **content}

    @classmethod
    def from_json(cls, content: Any) -> Self:
        with suppress(KeyError, TypeError, ValueError):
            fields, types = current_schema(content), {}
            for feature in fields.pop("features"):
                name = feature.pop("name")
                types[name] = ColumnType.from_json(feature)
            if target := fields.get("target_type"):
                fields["target_type"] = ColumnType.from_json(target)
            if (schema := cls(types, **fields))._is_sound():
                return schema
        raise InputError("the description of the training table's columns is damaged")

    def _is_sound(self) -> bool:
        return (
            bool(self.types)
            and all(isinstance(text, str) for text in [*self.columns, *self.missing])
            and {*self.types, self.target} <= {*self.columns, None}
            and isinstance(self.blank_label, str | None)
            and isinstance(self.target_type, ColumnType | None)
        )


def _with_plain_booleans(values: pl.Series) -> pl.Series:
    """Each program spells these its own way, and new data may come from another."""
    return values if _BOOLEANS.keys().isdisjoint(values.unique()) else values.replace(_BOOLEANS)
