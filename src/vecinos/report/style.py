"""The look that all plots share, and the one way in which users' text gets into them."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import hsv_to_rgb, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, fontManager, get_font
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from vecinos.runtime.arrays import Floats, Ints
from vecinos.runtime.errors import InputError

INK, MUTED, FAINT = "#1f2937", "#6b7280", "#e5e7eb"
BLUE, ORANGE = "#2563c9", "#e8710a"
FIGURE_INCHES = (6.0, 4.2)
AXIS_LETTERS = 40
MOST_POINTS = 4000  # more only hide one another
MOST_SHAPES = 600  # more dots than this go into a vector file as one picture

_COLORS = [
    *(BLUE, ORANGE, "#12946c", "#c2358a", "#7c4dcc", "#c9a400"),
    *("#1fb0d6", "#c62828", "#7a5230", "#7fb51f", "#475569", "#f48fb1"),
]
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_LONGEST_LABEL = 28
_LETTER_INCHES, _KEY_LETTERS, _MOST_LEGEND_ROWS = 0.06, 6, 7
_UNPRINTABLE = ("Cc", "Cs", "Cn", "Zl", "Zp")  # some of these make an SVG file unreadable


def styled(ax: Axes | None, grid: bool = True) -> Axes:
    """The axes to draw on. Only a call without any goes through pyplot, so that it is shown."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=FIGURE_INCHES, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(color=MUTED, labelsize=9)
    if grid:
        ax.grid(color=FAINT, linewidth=0.8)
        ax.set_axisbelow(True)
    return ax


def panels(axes: Sequence[Axes] | None, count: int) -> list[Axes]:
    """The given axes in a flat list, or so many on a new figure, up to three abreast."""
    if axes is None:
        from matplotlib import pyplot

        across = 2 if count == 4 else min(count, 3)
        down = -(-count // across)
        figure = pyplot.figure(figsize=(4.4 * across, 3.8 * down), layout="constrained")
        return [figure.add_subplot(down, across, at + 1) for at in range(count)]
    if len(flat := [*np.ravel(np.array(axes))]) != count:
        raise InputError(f"This plot needs {count} axes, not {len(flat)}.")
    return flat


def plain(value: object, longest: int = _LONGEST_LABEL) -> str:
    """A value as one short line that Matplotlib will not read as a formula."""
    text = "".join(
        ascii(letter)[1:-1] if unicodedata.category(letter) in _UNPRINTABLE else letter
        for letter in str(value)
    )
    if len(text) > longest:  # long names tend to differ at one end or the other
        text = f"{text[: longest // 2]}…{text[-((longest - 1) // 2) :]}"
    return text.replace("$", r"\$")


def add_fallback_fonts(figure: Figure) -> None:
    """Give the text of a drawn figure installed fonts for the letters that its own font lacks."""
    texts = figure.findobj(Text)
    lacking = {
        letter: None
        for text in texts
        for letter in text.get_text().replace("\n", "")
        if not get_font(findfont(text.get_fontproperties())).get_char_index(ord(letter))
    }
    families = []
    # Matplotlib's Last Resort font has every letter, as a box.
    for font in (font for font in fontManager.ttflist if "Last Resort" not in font.name):
        if found := [c for c in lacking if get_font(font.fname).get_char_index(ord(c))]:
            lacking = {letter: None for letter in lacking if letter not in found}
            families.append(font.name)
    if lacking:
        raise InputError(
            f"no installed font has {''.join(lacking)[:5]!r}, so a PNG file cannot show it; "
            "write SVG files, which show any script"
        )
    for text in texts:
        text.set_fontfamily([*text.get_fontfamily(), *families])


def palette(count: int) -> Floats:
    """RGBA colours. Past the chosen few, hues step by the golden angle and so never repeat."""
    if count <= len(_COLORS):
        return np.asarray(to_rgba_array(_COLORS[:count]))
    steps = np.arange(count)
    hsv = [steps * _GOLDEN_RATIO % 1, 0.85 - 0.3 * (steps % 2), 0.9 - 0.15 * (steps % 3)]
    return np.asarray(to_rgba_array(hsv_to_rgb(np.column_stack(hsv))))


def fits_legend(count: int) -> bool:
    return count <= len(_COLORS)


def add_legend(ax: Axes, entries: Sequence[tuple[Artist, object]]) -> None:
    """A legend below the axes, where it hides no data, in as many columns as fit."""
    names = [plain(name) for _, name in entries]
    room = inches(ax)[0] / _LETTER_INCHES  # in letters, as are the widths
    widths, n_columns = [_KEY_LETTERS + len(name) for name in names], len(names)
    if sum(widths) > room:
        n_columns = max(int(room / max(widths)), -(-len(names) // _MOST_LEGEND_ROWS))
        longest = np.clip(room / n_columns - _KEY_LETTERS, _LONGEST_LABEL / 2, _LONGEST_LABEL)
        names = [plain(name, int(longest)) for _, name in entries]
    # Matplotlib 3.9 drops an entry whose name starts with an underscore, so names are set after.
    legend = ax.legend(
        [handle for handle, _ in entries],
        ["entry"] * len(names),
        ncols=n_columns,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=4.2,
        frameon=False,
        fontsize=9,
        handlelength=1.5,
        handletextpad=0.4,
        columnspacing=1.2,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)


def write_amounts(*axes: Axis) -> None:
    """Ticks as 250,000, with no power of ten or offset to look for in a corner."""
    for axis in axes:
        axis.set_major_formatter(lambda value, _: f"{value + 0:,.12g}")
        if axis.get_data_interval()[1] >= 100_000:  # long labels need room
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def inches(ax: Axes) -> Floats:
    """The width and height of the axes."""
    return np.divide(ax.bbox.size, ax.figure.dpi)


def add_names(ax: Axes, places: Floats, names: Iterable[object]) -> None:
    """Write each name at its place, unless it would cover an earlier one."""
    size = 8.5
    # A box rather than an outline, which would turn the letters of an SVG file into shapes.
    backing = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.8, "linewidth": 0}
    taken: list[Bbox] = []
    for place, name in zip(places, map(plain, names), strict=True):
        center = ax.transData.transform(place) * 72 / ax.figure.dpi  # in points
        half = np.array([0.3 * len(name) + 0.2, 0.7]) * size
        box = Bbox([center - half, center + half])
        if not box.count_overlaps(taken):
            taken.append(box)
            text = ax.text(place[0], place[1], name, ha="center", va="center", bbox=backing)
            text.set(fontsize=size, color=INK, zorder=5, in_layout=False)


def sample(count: int, most: int = MOST_POINTS) -> Ints:
    """All of `count` positions, or `most` of them, ascending and the same every time."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def dot_area(count: int) -> float:
    """In square points: the more dots, the smaller."""
    return float(np.clip(400 / np.sqrt(max(count, 1)), 6, 36))


def scatter(ax: Axes, points: Floats, **look: Any) -> None:
    ax.scatter(points[:, 0], points[:, 1], rasterized=len(points) > MOST_SHAPES, **look)


def add_title(ax: Axes, text: str) -> None:
    ax.set_title(text, loc="left", fontsize=11)


def add_footnote(ax: Axes, text: str) -> None:
    """Say what the plot leaves out."""
    ax.set_title(text, loc="right", fontsize=8, color=MUTED)
