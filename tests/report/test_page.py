import base64
import sys
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib.font_manager import fontManager

from vecinos import report
from vecinos.report.page import Page

MARKUP = '</td><script>alert("&")</script>'
LABELS = ["$5 to $9", r"$\nonsense{$", r"a\$", "_hidden", "<b>&amp;", "日本語", "-->"]


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(page if isinstance(page, str) else page.html())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())

    def figure_texts(self):
        sources = [attributes["src"] for tag, attributes in self.tags if tag == "img"]
        trees = [ElementTree.fromstring(base64.b64decode(src.split(",")[1])) for src in sources]
        return [{text.text for text in tree.iterfind(".//{*}text")} for tree in trees]


def test_text_stays_text_in_every_block():
    page = Page(MARKUP, MARKUP)
    page.heading(MARKUP)
    page.summary({MARKUP: MARKUP})
    page.notes([MARKUP])
    page.table(MARKUP, [MARKUP], [[MARKUP]], MARKUP)
    with page.figure(MARKUP, MARKUP):
        pass
    parsed = Parsed(page)
    assert "script" not in dict(parsed.tags)
    assert parsed.texts.count(MARKUP) == 13
    assert dict(parsed.tags)["img"]["alt"] == MARKUP


@pytest.mark.filterwarnings("error")
def test_labels_reach_the_browser_as_typed():
    labels = [*LABELS, "bell\x07\nline"]
    table = pl.DataFrame({"$x$": np.arange(8.0), "_y": np.arange(8.0)})
    page = Page("labels")
    with page.figure("confusion") as ax:
        report.plot_confusion(labels, labels, ax=ax)
    with page.figure("selection") as ax:
        report.plot_selection(table, labels, [0], ax=ax)
    confusion, selection = Parsed(page).figure_texts()
    assert confusion >= {*LABELS, r"bell\x07\nline"}
    assert selection >= {*LABELS, "$x$", "_y"}


def test_page_refers_to_nothing_outside_and_is_reproducible(tmp_path):
    for name in "ab":
        page = Page("file \udcff.csv")
        with page.panels(2, "two") as axes:
            report.plot_predictions([1, 2], [2, 1], ax=axes[1])
        page.write(tmp_path / name)
    links = [a[key] for _, a in Parsed(page).tags for key in ("src", "href") if key in a]
    assert [link.split(";")[0] for link in links] == ["data:image/svg+xml"]
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_long_table_is_cut_and_says_so():
    page = Page("long")
    page.table("rows", ["name", "share"], [[f"r{at}", "1.5%"] for at in range(1000)])
    parsed = Parsed(page)
    assert "The first 200 of 1,000 rows are shown." in parsed.texts
    cells = [attributes for tag, attributes in parsed.tags if tag == "td"]
    assert cells == [{}, {"class": "number"}] * 200


def test_a_page_leaves_pyplot_and_the_settings_alone(monkeypatch):
    ours = [module for name, module in sys.modules.items() if name.startswith("vecinos.")]
    assert not any("pyplot" in vars(module) for module in ours)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)  # Importing it now fails.
    monkeypatch.delattr(matplotlib, "pyplot", raising=False)
    with Page("t").figure("f") as ax:
        report.plot_confusion([0], [0], ax=ax)
    assert matplotlib.rcParams["svg.fonttype"] == "path"


def test_threads_draw_the_same_page_and_restore_the_settings():
    def draw(_):
        page = Page("t")
        with page.figure("f") as ax:
            report.plot_confusion([0, 1], [0, 1], ax=ax)
        return page.html()

    with ThreadPoolExecutor(3) as pool:
        assert len({*pool.map(draw, range(4))}) == 1
    assert matplotlib.rcParams["svg.fonttype"] == "path"


@pytest.mark.filterwarnings("error")
def test_a_png_file_finds_a_font_for_each_letter_or_is_refused(monkeypatch):
    def draw(labels):
        with Page("t", format="png").figure("f") as ax:
            report.plot_confusion(labels, labels, ax=ax)
        return ax.get_xticklabels()[0].get_fontfamily()

    own = [font for font in fontManager.ttflist if matplotlib.get_data_path() in font.fname]
    monkeypatch.setattr(fontManager, "ttflist", own)
    assert draw(["año → $", "Ωμέγα…"]) == ["sans-serif"]
    assert "STIXGeneral" in draw(["a", "\N{CIRCLED LATIN CAPITAL LETTER A}"])
    with pytest.raises(ValueError, match=r"no installed font has '日本'.*SVG"):
        draw(["a", "日本"])


def test_a_number_of_clusters_is_not_explained_as_neighbours():
    page = Page("t")
    page.notes(["K = 2 is the best"])
    assert "Neighbours" not in page.html()
    page.notes(["k = 2 is the best"])
    assert "Neighbours" in page.html()
