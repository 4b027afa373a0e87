"""Table 1 of Wilson and Martinez (2000), on its smaller sets and with few shuffles."""

import pytest

from benchmarks.wilson_martinez import measure, misses


@pytest.mark.usefixtures("uci_table")
@pytest.mark.parametrize("name", ["iris", "wine", "glass"])
def test_accuracy_and_storage_are_near_theirs(name):
    assert misses(name, measure(name, shuffles=2)) == []
