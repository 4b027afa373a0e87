"""What goes to Dask, and what comes back, is as the user left it."""

import dataclasses
import os
import stat
import sys

import dask
import dask.array as da
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import vecinos
from vecinos import distributed
from vecinos.distributed.parquet import open_folder
from vecinos.selection.base import METHODS

X, Y = np.arange(120.0).reshape(-1, 2), np.arange(60) // 30


@pytest.mark.parametrize("method", [*METHODS.values(), distributed.WilsonEditing])
def test_a_selector_passes_through_compute_with_its_fit(method):
    selector = method(p=1).fit(X, Y)
    total, (back,) = dask.compute(da.ones(3).sum(), [selector])
    assert total == 3
    assert back.p == 1
    assert_array_equal(back.sample_indices_, selector.sample_indices_)


def test_a_subclass_of_a_selector_keeps_its_parameters():
    @dataclasses.dataclass(eq=False, repr=False)
    class Longer(vecinos.WilsonEditing):
        extra: int = 0

    assert Longer(7, 2, p=1).get_params() == vecinos.WilsonEditing(7, p=1).get_params() | {
        "extra": 2
    }


def test_editing_the_arrays_after_fit_changes_nothing():
    rows, labels = X.copy(), Y.copy()
    model = distributed.KNeighborsClassifier(1).fit(rows, labels)
    rows.fill(0)
    labels.fill(0)
    assert_array_equal(model.predict(X), Y)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "rows").mkdir()
    pl.DataFrame(X).write_parquet(tmp_path / "rows" / "a.parquet")
    return tmp_path / "rows"


@pytest.mark.skipif(sys.platform == "win32", reason="it has no modes or groups")
@pytest.mark.parametrize("mode", [0o700, 0o2770])
def test_an_empty_folder_keeps_its_mode_and_group(mode, folder, tmp_path):
    (out := tmp_path / "out").mkdir()
    group = os.getegid() + 1 if os.geteuid() == 0 else max([os.getegid(), *os.getgroups()])
    os.chown(out, -1, group)
    out.chmod(mode)
    open_folder(folder).write(out, {})
    assert (stat.S_IMODE(out.stat().st_mode), out.stat().st_gid) == (mode, group)
    assert_array_equal(pl.read_parquet(out), X)


def test_a_parquet_file_without_an_ending_is_read(folder):
    pl.DataFrame(X).write_parquet(folder / "000000_0")
    (folder / "README").write_text("Two files.")
    with pytest.warns(UserWarning, match="not reading 'README'"):
        assert len(open_folder(folder)) == 2 * len(X)
