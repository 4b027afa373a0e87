"""An axis of dates shows dates, at the right places."""

import re
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

from tests.cli.conftest import shell  # noqa: F401
from vecinos.report import plot_clusters


def ticks_of(values):
    ax = Figure().add_subplot()
    frame = pl.DataFrame({"when": values, "x": np.arange(len(values)) % 7})
    plot_clusters(frame, np.arange(len(values)) % 2, ax=ax)
    low, high = ax.get_xlim()
    ticks = zip(ax.get_xticks(), ax.get_xticklabels(), strict=True)
    return {label.get_text(): at for at, label in ticks if low <= at <= high}


@pytest.mark.parametrize("step", ["1s", "7m", "5h", "1d", "9d", "2y"])
def test_each_tick_is_named_after_its_moment(step):
    moments = pl.Series([datetime(1961, 3, 5)] * 30).dt.offset_by(
        pl.Series([f"{at * int(step[0])}{step[1]}" for at in range(30)])
    )
    ticks = ticks_of(moments)
    assert 2 <= len(ticks) <= 7
    for label, at in ticks.items():
        assert np.datetime64(label.replace("\n", "T")) == np.datetime64(int(at), "s")


def test_durations_are_hours_and_minutes():
    ticks = ticks_of([timedelta(hours=at) for at in range(30)])
    assert ticks == {"0:00": 0, "12:00": 43_200, "24:00": 86_400}


@pytest.mark.parametrize(
    "command",
    [
        "cluster t.csv -t y -k 2 --no-refine",
        "classify t.csv -k 2 --folds 0 --plot kg,day",
        "classify t.csv new.csv -k 1 --folds 0 --no-scale --explain",
        "select t.csv",
    ],
)
def test_every_map_of_a_command_shows_dates(shell, command):  # noqa: F811
    rows = [[date(2021, 1, 1) + timedelta(50 * at), at * at % 7, "ab"[at > 9]] for at in range(20)]
    shell.write("t.csv", "day,kg,y", rows)
    shell.write("new.csv", "day,kg", [rows[7][:2]])
    shell.ok(f"{command} --figures f.svg")
    figures = (re.findall(r">([^<>]+)</text>", f.read_text("utf-8")) for f in Path().glob("f-*"))
    maps = [texts for texts in figures if "day" in texts]
    assert maps
    for texts in maps:
        assert any(text.startswith("2022") for text in texts)
        assert "19000" not in texts
