"""Arrays as columns of Polars, which is imported only when one is asked for."""

from typing import TYPE_CHECKING

from vecinos.runtime.arrays import Array

if TYPE_CHECKING:
    import polars as pl


def as_series(name: str, values: Array) -> "pl.Series":
    """Objects get the type that they share, or else become text."""
    import polars as pl

    return pl.Series(name, values.tolist() if values.dtype == object else values, strict=False)
