"""The descriptions of a training table's columns that earlier releases saved."""

from typing import Any


def current_schema(content: Any) -> dict[str, Any]:
    """A saved `Schema` in today's form. Damage raises KeyError, TypeError or ValueError."""
    fields = dict(content)
    # Until types had their own, the table's decimal mark read every column of new data.
    shared = {"decimal": fields.pop("decimal", None), "has_thousands": True}
    fields.pop("delimiter", None)
    if (unit := fields.pop("target_unit", None)) is not None:
        fields["target_type"] = {"kind": "number", "unit": unit}
    if target := fields.get("target_type"):
        fields["target_type"] = shared | dict(target)
    # A type that does not say has the century of those days, which ended in 2068.
    shared["last_year"] = 2068
    return fields | {"features": [shared | dict(feature) for feature in fields["features"]]}
