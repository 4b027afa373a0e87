"""One self-contained HTML page of figures, tables and notes."""

import base64
import io
import re
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vecinos import __version__
from vecinos.report.glossary import GLOSSARY
from vecinos.report.style import FIGURE_INCHES, INK, add_fallback_fonts
from vecinos.runtime.files import StrPath, atomic_write

_MOST_ROWS = 200
_MOST_COLUMNS = 60
_NARROW_TABLE = 58  # characters that fit in half of the page
_PANELS_A_ROW = 3
_NUMBER = re.compile(r"[-+−–]?[$£¥]?([\d.,]+(e[-+]?\d+)?)? ?(%|€|s|ms)?")
_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",  # letters stay letters, so the browser finds a font for any script
    "svg.hashsalt": "vecinos",  # the same figure gives the same bytes
    "text.color": INK,
    "axes.labelcolor": INK,
    "savefig.dpi": 170,
}
_DRAWING = threading.Lock()  # Matplotlib's settings belong to the whole process


class Page:
    """Blocks in the order they are added, two narrow ones to a row. All text is escaped."""

    def __init__(self, title: str, subtitle: str = "", format: str = "svg") -> None:
        self._title, self._subtitle, self._format = title, subtitle, format
        self.pictures: dict[str, bytes] = {}  # by title; only SVG ones can go into the HTML
        self._blocks: list[dict[str, Any]] = []
        self._unexplained = dict(GLOSSARY)

    def heading(self, text: str) -> None:
        self._blocks.append({"kind": "heading", "text": text})

    def summary(self, values: Mapping[str, object]) -> None:
        """A few headline values, each under its name."""
        tiles = [(name, value, self._explain(name)) for name, value in values.items()]
        self._blocks.append({"kind": "summary", "tiles": tiles})

    def notes(self, lines: Iterable[str], warns: bool = False) -> None:
        if listed := [(line, self._explain(line)) for line in lines]:
            self._blocks.append({"kind": "notes", "lines": listed, "warns": warns})

    def table(
        self,
        title: str,
        header: Sequence[object],
        rows: Sequence[Sequence[object]],
        caption: str = "",
    ) -> None:
        """A table, cut short if it is more than anyone would read. Numbers go to the right."""
        names = [str(name) for name in header[:_MOST_COLUMNS]]
        cells = [[str(cell) for cell in row[:_MOST_COLUMNS]] for row in rows[:_MOST_ROWS]]
        columns = list(zip(names, *cells, strict=True))
        if len(cells) < len(rows):
            caption += f" The first {len(cells)} of {len(rows):,} rows are shown."
        if len(names) < len(header):
            caption += f" The first {len(names)} of {len(header):,} columns are shown."
        caption += f" {self._explain(title, *names, *(row[0] for row in cells))}"
        wide = sum(max(map(len, column)) + 3 for column in columns) > _NARROW_TABLE
        numeric = [all(map(_NUMBER.fullmatch, column[1:])) for column in columns]
        self._card("table", title, caption, wide=wide, rows=[names, *cells], numeric=numeric)

    @contextmanager
    def figure(self, title: str, caption: str = "", wide: bool = False) -> Iterator[Axes]:
        """Axes to draw on, which join the page when the block ends."""
        with self._drawing(title, caption, (12, 8) if wide else FIGURE_INCHES) as figure:
            yield figure.add_subplot()

    @contextmanager
    def panels(self, count: int, title: str, caption: str = "") -> Iterator[list[Axes]]:
        """Like `figure`, for several axes side by side."""
        across = min(count, _PANELS_A_ROW)
        down = -(-count // across)
        width, height = FIGURE_INCHES
        with self._drawing(title, caption, (width * min(across, 2), height * down)) as figure:
            yield [figure.add_subplot(down, across, at + 1) for at in range(count)]

    @contextmanager
    def _drawing(self, title: str, caption: str, inches: tuple[float, float]) -> Iterator[Figure]:
        with _DRAWING, matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
            # For SVG, Matplotlib's font only measures the text.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure = Figure(inches, layout="constrained")
            yield figure
            if self._format != "svg":
                figure.draw_without_rendering()  # which writes the ticks' labels
                add_fallback_fonts(figure)
            picture = io.BytesIO()
            # Without a tight box, the layout can cut off the title of equal axes.
            figure.savefig(
                picture, format=self._format, metadata={"Date": None}, bbox_inches="tight"
            )
        self.pictures[title] = picture.getvalue()
        image = base64.b64encode(picture.getvalue()).decode()
        self._card("figure", title, caption, wide=inches[0] > FIGURE_INCHES[0], image=image)

    def _card(self, kind: str, title: str, caption: str, **content: Any) -> None:
        caption = " ".join(filter(None, [caption.strip(), self._explain(title, caption)]))
        self._blocks.append({"kind": kind, "title": title, "caption": caption, **content})

    def _explain(self, *texts: str) -> str:
        """What the terms in these texts mean, unless the page has said so. Quoted text has none."""
        text = re.sub(r"\B'[^']*'\B", "", "\n".join(texts))
        terms = [term for term in self._unexplained if re.search(term, text, re.I | re.M)]
        return " ".join(map(self._unexplained.pop, terms))

    def html(self) -> str:
        templates = Environment(
            loader=PackageLoader("vecinos.report", "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        return templates.get_template("page.html").render(
            title=self._title, subtitle=self._subtitle, blocks=self._blocks, version=__version__
        )

    def write(self, path: StrPath) -> None:
        # A file name that is not valid Unicode may be among the text.
        content = self.html().encode(errors="backslashreplace")
        with atomic_write(path) as stream:
            stream.write(content)
