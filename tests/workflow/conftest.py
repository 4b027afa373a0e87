import numpy as np
import polars as pl
import pytest

from tests.cli.conftest import blobs, shell  # noqa: F401
from vecinos.cli.demo import PENGUINS


@pytest.fixture
def penguins():
    return pl.read_csv(PENGUINS, null_values=["", "NA", "?"])


@pytest.fixture
def customers():
    """One in nine leaves, for no reason that the table holds. The fee follows the plan."""
    rng = np.random.default_rng(0)
    plan = rng.integers(3, size=300)
    columns = {
        "age": rng.integers(18, 80, 300),
        "contract": rng.choice(["monthly", "yearly"], 300),
        "plan": np.take(["basic", "standard", "premium"], plan),
        "fee": (np.take([20, 45, 75], plan) + rng.normal(0, 7, 300)).clip(12).round(2),
        "calls": rng.poisson(2, 300),
        "left": np.where(rng.permutation(300) < 33, "yes", "no"),
    }
    return pl.DataFrame(columns)
