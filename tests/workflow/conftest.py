import polars as pl
import pytest

from tests.cli.conftest import blobs, shell  # noqa: F401
from vecinos.cli.demo import PENGUINS


@pytest.fixture
def penguins():
    return pl.read_csv(PENGUINS, null_values=["", "NA", "?"])
