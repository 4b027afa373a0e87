"""Ticks for an axis of dates, counted from 1970, or of durations and times of day."""

from datetime import UTC
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axis import Axis

from vecinos.runtime.arrays import Floats

_DAY = 86_400
_MOST_TICKS = 5
_FIRST, _LAST = np.array(["0002", "9998"], "M8[s]").astype(np.int64)  # Matplotlib's calendar
_STEPS = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600]


def write_times(axis: Axis, are_dates: bool, unit: int = 1) -> None:
    """Mark round moments within the limits that the axis has now. `unit` is in seconds."""
    low, high = axis.get_view_interval()
    ticks, labels = (_dates if are_dates else _durations)(low * unit, high * unit)
    axis.set_ticks(ticks / unit, labels)
    axis.set_view_interval(low, high, ignore=True)


def _dates(low: float, high: float) -> tuple[Floats, list[str]]:
    ends = np.clip([low, max(high, low + 3)], _FIRST, _LAST).astype("M8[s]").tolist()
    calendar: Any = dates  # which has no types
    locator = calendar.AutoDateLocator(UTC, minticks=2, maxticks=_MOST_TICKS + 1)
    days = locator.tick_values(*(end.replace(tzinfo=UTC) for end in ends))
    ticks: Floats = np.round((days - calendar.date2num(np.datetime64(0, "s"))) * _DAY)
    moments = ticks.astype("M8[s]")
    unit = next(unit for unit in "YMDms" if (moments.astype(f"M8[{unit}]") == moments).all())
    return ticks, [str(moment).replace("T", "\n") for moment in moments.astype(f"M8[{unit}]")]


def _durations(low: float, high: float) -> tuple[Floats, list[str]]:
    least = (high - low) / _MOST_TICKS
    step = next((step for step in _STEPS if step >= least), _DAY * np.ceil(least / _DAY))
    ticks, labels = step * np.arange(np.ceil(low / step), high / step), []
    for tick in ticks:
        minutes, seconds = divmod(int(abs(tick)), 60)
        label = f"{'-' if tick < 0 else ''}{minutes // 60}:{minutes % 60:02}"
        labels.append(f"{label}:{seconds:02}" if step < 60 else label)
    return ticks, labels
