import os

# BLAS's idle threads spin, on the core that the other worker needs. NumPy is not yet imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest

from benchmarks.datasets import DATA, MissingData, labelled
from vecinos.runtime.tiers import compiling

if not os.environ.get("VECINOS_TEST_EMBEDDINGS"):
    os.environ["HF_HUB_OFFLINE"] = "1"  # no other test may download a model


@pytest.fixture(autouse=True)
def _compiled_code():
    """Otherwise the path that a test takes would depend on the tests before it."""
    with compiling(always=True):
        yield


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip(f"the public data sets are not in {DATA}; set VECINOS_DATA to their folder")
    return DATA


@pytest.fixture
def uci_table(name):
    """The table that the test's parameter `name` names, if it is at hand."""
    try:
        return labelled(name)
    except MissingData as error:
        pytest.skip(str(error))
