import itertools

import pytest

from vecinos.runtime.notes import collecting
from vecinos.tables import ReadOptions, Table, choose_features, open_table


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as if they were a file, with ReadOptions as keywords."""
    numbers = itertools.count()

    def read(content, schema=None, **options):
        path = tmp_path / f"table{next(numbers)}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(Table(path, ReadOptions(**options)), schema)

    return read


@pytest.fixture
def notes():
    """The notes and warnings so far."""
    with collecting() as notes:
        yield notes


@pytest.fixture
def values(read):
    """Every column's values by name, each as the kind that it seems to hold."""

    def values(content, **options):
        table = read(content, **options)
        schema = choose_features(table, keep=table.names)
        return schema.features(table).to_dict(as_series=False)

    return values
