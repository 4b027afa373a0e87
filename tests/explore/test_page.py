"""The page in Chromium, used as a teacher would use it."""

import csv
import json
from urllib.parse import urlsplit
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect

from benchmarks.explore import (
    CHROMIUM,
    PROJECTOR,
    answered,
    chromium,
    load_set,
    middle,
    running_server,
)
from vecinos.cli.demo import PENGUINS
from vecinos.explore.questions import CHOICES

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on the PATH")

MARKUP = "<img src=x onerror=alert(1)>&amp;"


@pytest.fixture(scope="module")
def watched_tab():
    """With the faults that it has met, and the hosts that it has called on."""
    faults, hosts = [], set()
    permissions = ["clipboard-read", "clipboard-write"]
    with chromium() as browser, browser.new_page(permissions=permissions) as tab:
        tab.on("pageerror", faults.append)
        tab.on("console", lambda it: "Content Security" in it.text and faults.append(it.text))
        tab.on("response", lambda it: it.status >= 500 and faults.append(it.url))
        tab.on("request", lambda it: hosts.add(urlsplit(it.url.removeprefix("blob:")).hostname))
        yield tab, faults, hosts


@pytest.fixture
def tab(watched_tab):
    """It must meet no error in a script, break no rule of the page, and call on no other host."""
    tab, faults, hosts = watched_tab
    faults.clear()
    tab.set_viewport_size(PROJECTOR)
    yield tab
    assert (faults, hosts) == ([], {"127.0.0.1"})


@pytest.fixture(scope="module")
def exercise(watched_tab, address):
    """An address at which the tab remembers the twelve points of the exercise."""
    tab = watched_tab[0]
    tab.goto(address)
    answered(tab)
    load_set(tab, "exercise")
    remembered = json.dumps(tab.evaluate("sessionStorage.vecinos"))
    tab.add_init_script(f"if (location.search) sessionStorage.vecinos = {remembered}")
    return f"{address}?exercise"


@pytest.fixture
def page(tab, exercise):
    tab.goto(exercise)
    answered(tab)
    return tab


def drawing(page):
    answered(page)
    return json.loads(page.evaluate("sessionStorage.vecinos"))["drawing"]


def cells(page, part):
    answered(page)
    rows = page.locator(f"{part} tbody tr")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(it => it.textContent))")


def point(page, row):
    answered(page)
    return middle(page.locator("#points path").nth(row))


def pixel(page, x, y):
    """Where a place is drawn, judging by the exercise's points at (1, 2) and (10, 8)."""
    low, high = np.array([point(page, 0), point(page, 11)], float)
    high[1] += page.locator("#points path").nth(11).bounding_box()["height"] / 6  # a triangle
    return low + (high - low) * [(x - 1) / 9, (y - 2) / 6]


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=4)
    page.mouse.up()


def choose(page, **settings):
    for name, value in settings.items():
        control = page.locator(f"#settings [name={name}]")
        control.select_option(value) if isinstance(value, str) else control.fill(str(value))
    answered(page)


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def place_selected(page, x, y):
    for name, value in ("x", x), ("y", y):
        page.fill(f"#inspector [name={name}]", str(value))
        page.keyboard.press("Tab")
        answered(page)


def place_query(page, x, y):
    page.locator("#plane").press("q")
    place_selected(page, x, y)


def open_file(page, content):
    page.click("#open-data")
    file = {"name": "mine.csv", "mimeType": "text/csv", "buffer": content.encode()}
    page.set_input_files("#file", file)


def download(page, name):
    page.click("#open-downloads")
    with page.expect_download() as started:
        page.click(f"#downloads [value='{name}']")
    page.keyboard.press("Escape")
    return started.value.path()


def test_the_vote_follows_the_query_and_the_settings(page):
    place_query(page, 6, 4)
    choose(page, n_neighbors=3)
    assert [row[1:4] for row in cells(page, "#worked")] == [
        ["7", "B", "1"],
        ["4", "A", "1.414"],
        ["9", "B", "2.236"],
    ]
    expect(page.locator("#prediction")).to_have_text("Prediction: B")
    expect(page.locator("#figure .vote")).to_have_count(3)

    choose(page, weights="inverse_square")
    assert [row[:3] for row in cells(page, "#totals")] == [["A", "1", "0.5"], ["B", "2", "1.2"]]
    choose(page, metric="manhattan", weight_y=2)  # two doublings
    assert [row[1:4:2] for row in cells(page, "#worked")] == [["3", "3"], ["7", "4"], ["4", "5"]]
    expect(page.locator("#prediction")).to_have_text("Prediction: A")

    choose(page, min_votes=3)
    expect(page.locator("#summary")).to_contain_text("rejectedA wins, but has too few votes.")
    expect(page.locator("#regions path")).to_have_count(3)
    assert [sum(map(int, row[1:])) for row in cells(page, "#confusion")] == [6, 6]
    expect(page.locator("#errors polyline")).to_have_count(2)

    drag(page, middle(page.locator("#query")), pixel(page, 2, 1.5))
    assert drawing(page)["queries"][0] == pytest.approx([2, 1.5], abs=0.1)


def test_every_choice_in_every_menu_is_answered(page):
    choose(page, min_share=0.4)
    for name in "metric", "weights", "tie_break", "rule", "prototype":
        for option in page.locator(f"#settings [name={name}] option").all():
            choose(page, **{name: option.get_attribute("value")})
            assert (page.inner_text("#message"), len(cells(page, "#confusion"))) == ("", 2)


def test_points_are_added_dragged_relabelled_and_deleted_and_all_is_undone(page):
    history = [drawing(page)]
    page.check("#tools [value=add]")
    page.mouse.click(*pixel(page, 7, 1))
    history.append(drawing(page))
    assert history[-1]["points"][12] == pytest.approx([7, 1], abs=0.1)

    drag(page, point(page, 12), pixel(page, 9, 2))
    history.append(drawing(page))
    assert history[-1]["points"][12] == pytest.approx([9, 2], abs=0.1)

    page.check("#tools [value=relabel]")
    page.check("#classes [value='1']")
    page.mouse.click(*point(page, 12))
    history.append(drawing(page))
    assert [it["labels"][12] for it in history[-2:]] == [0, 1]

    page.check("#tools [value=delete]")
    page.mouse.click(*point(page, 0))
    last = drawing(page)
    assert last["points"] == history[-1]["points"][1:]

    for earlier in reversed(history):
        page.click("#undo")
        assert drawing(page) == earlier
    press(page, "Control+y Control+y Control+Shift+z Control+y")
    assert drawing(page) == last


def test_the_keyboard_alone_draws_and_steps(page):
    load_set(page, "empty")
    for _ in range(40):
        press(page, "Tab")
        if page.evaluate("document.activeElement.id") == "plane":
            break
    expect(page.locator("#keys")).to_be_visible()
    press(page, "a Shift+ArrowLeft a 2 Shift+ArrowUp a a Delete p ArrowDown")
    now = drawing(page)
    assert (now["points"][0], now["labels"]) == ([4, 5], [0, 1, 1])
    assert now["points"][1][1] == 6

    page.locator("#lessons :checked").press("ArrowLeft")
    page.focus("#plane")
    press(page, "c c")
    expect(page.locator("#summary h2")).to_contain_text("Step 1 of")
    press(page, "PageDown")
    expect(page.locator("#summary h2")).to_contain_text("Step 2 of")


def test_an_empty_canvas_one_class_and_a_large_k_get_a_message(page):
    message, before = page.locator("#message"), drawing(page)
    choose(page, n_neighbors=13)
    expect(message).to_contain_text("k is 13, but there are only 12 points")
    expect(page.locator("#points path")).to_have_count(12)
    load_set(page, "empty")
    expect(message).to_contain_text("The canvas is empty")
    page.click("#plane")
    expect(message).to_contain_text("one class")
    page.select_option("#language", "es")
    expect(message).to_contain_text("Todos los puntos son de una clase")
    press(page, "Control+z Control+z")
    assert drawing(page) == before
    choose(page, n_neighbors=1, min_votes=1)
    expect(page.locator("#notes")).to_contain_text("Un solo vecino es unánime")


def test_a_bad_file_loses_no_points_and_a_good_ones_labels_stay_text(page):
    before = drawing(page)
    open_file(page, "only,words\nhere,too\n")
    expect(page.locator("#file-message")).to_contain_text("'mine.csv' needs two columns of numbers")
    press(page, "Escape")
    assert drawing(page) == before

    rows = [f"{at},{at % 3},{-at},{MARKUP if at < 4 else '=1+1'}" for at in range(8)]
    open_file(page, "\n".join(["a,<b>b</b>,c,class", *rows, "9,,9,=1+1"]))
    page.select_option("#columns [name=x]", "c")
    page.click("#columns button")
    assert drawing(page)["points"] == [[-at, at % 3] for at in range(8)]
    expect(page.locator("#message")).to_have_text("Rows left out for an empty cell: 1.")
    assert page.locator("#classes bdi").all_text_contents() == [MARKUP, "=1+1"]
    assert page.locator("main img, aside img, b").count() == 0
    page.click("#open-rename")
    page.fill("#rename input", "no XML\x01")
    press(page, "Enter")
    answered(page)
    assert "<b>b</b>" in ElementTree.parse(download(page, "figure.svg")).getroot().itertext()


def test_ten_classes_differ_in_shape_and_in_hatching(page):
    open_file(page, "x,y,class\n" + "".join(f"{at},{at * at % 7},c{at}\n" for at in range(10)))
    page.click("#columns button")
    choose(page, n_neighbors=1)
    without_color = """patterns => patterns.map(
        it => it.getAttribute("patternTransform") + it.lastChild.getAttribute("stroke-dasharray")
            + it.lastChild.getAttribute("d"))"""
    assert len({*page.locator("pattern").evaluate_all(without_color)}) == 11
    assert len({mark.get_attribute("d") for mark in page.locator("#points path").all()}) == 10
    assert len({it.get_attribute("fill") for it in page.locator("#regions path").all()}) == 10


def test_among_many_points_the_table_follows_when_a_drag_ends(page):
    load_set(page, "moons")
    page.check("#lessons [value=select]")
    before, (x, y) = cells(page, "#worked")[0], point(page, 0)
    drag(page, (x, y), (x + 20, y - 150))
    X = np.array(drawing(page)["points"])
    nearest = np.linalg.norm(X - X[0], axis=1).argsort(kind="stable")[1:4]
    assert [*map(int, cells(page, "#worked")[0][4].split())] == nearest.tolist()
    assert cells(page, "#worked")[0] != before


def test_every_selection_method_steps_forwards_and_back(page):
    load_set(page, "blobs")
    page.check("#lessons [value=select]")
    for method in CHOICES["methods"]:
        choose(page, method=method)
        first, n_passes = cells(page, "#worked"), page.get_attribute("#step", "max")
        page.fill("#step", n_passes)
        kept = sum(row[2] in ("kept", "added", "relabelled") for row in cells(page, "#worked"))
        title = f"Pass {n_passes} of {n_passes}: {kept} of 60 kept"
        assert page.inner_text("#summary h2") == title
        assert page.locator("#points path[fill=none]").count() == 60 - kept
        press(page, "PageUp " * int(n_passes))
        assert cells(page, "#worked") == first


def test_a_point_shows_the_neighbours_that_dropped_it(page):
    page.check("#lessons [value=select]")
    page.mouse.click(*point(page, 5))
    row = ["5", "A", "dropped", "B", "8 10 11 ", "1.414 · 1.414 · 2.236"]
    expect(page.locator("#worked [aria-current]")).to_have_count(1)
    assert cells(page, "#worked")[5][:6] == row
    expect(page.locator("#figure .vote")).to_have_count(3)
    rows = cells(page, "#worked")
    page.check("#only-changes")
    assert cells(page, "#worked") == [row for row in rows if row[2] == "dropped"]


def test_kmeans_steps_from_centres_placed_by_hand(page):
    page.check("#lessons [value=cluster]")
    expect(page.locator("#message")).to_contain_text("Place some centres")
    for row in 0, 1:
        page.mouse.click(*point(page, row))
    start = cells(page, "#worked")
    assert start[2] == ["2", "0", "2.236", "4.123"]
    page.click("#forward")
    assert cells(page, "#scores") == [["0", "2", "1.5"], ["1", "6.2", "5.6"]]
    page.click("#back")
    assert cells(page, "#worked") == start


def test_the_downloads_and_the_copied_python_are_what_the_page_shows(page):
    page.click("#open-rename")
    page.keyboard.type('it\'s "A"\n')
    choose(page, weights="distance", metric="chebyshev", n_neighbors=4)
    shown = [(int(row[1]), row[2]) for row in cells(page, "#worked")]
    with download(page, "table.csv").open(encoding="utf-8") as file:
        assert [(int(row["row"]), row["label"]) for row in csv.DictReader(file)] == shown
    points = np.loadtxt(download(page, "points.csv"), delimiter=",", skiprows=1, usecols=[0, 1])
    assert points.tolist() == drawing(page)["points"]
    with download(page, "figure.png").open("rb") as file:
        pixels = (255 * imread(file, "png")[..., :3]).round()
    assert (pixels == [0x25, 0x63, 0xC9]).all(axis=2).sum() > 1000  # the first class's blue

    page.click("#open-python")
    page.click("#copy")
    expect(page.locator("#copied")).to_have_text("Copied.")
    frames = []
    exec(page.evaluate("navigator.clipboard.readText()"), {"print": frames.append})
    assert frames[0].select("row", "label").rows() == shown
    assert 'it\'s "A"' in frames[0]["label"]


def test_it_fits_a_projector(page):
    page.select_option("#language", "es")
    page.click("#projector")
    extent = "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
    for width, height in (1024, 768), (1280, 720), (1920, 1080):
        page.set_viewport_size({"width": width, "height": height})
        answered(page)
        assert page.evaluate(extent) == [width, height]
        for part in "#plane", "#prediction", "#errors", "#confusion":
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)


def test_a_file_opens_in_spanish_and_outlives_the_server_and_a_reload(tab):
    with running_server(str(PENGUINS), "--port", "0", "--language", "es") as address:
        tab.goto(address)
        assert len(drawing(tab)["points"]) == 342
        expect(tab.locator("#message")).to_have_text("Filas omitidas por tener una celda vacía: 2.")
        assert "," in cells(tab, "#worked")[0][3]
    tab.locator("#plane").press("a")
    expect(tab.locator("#message")).to_contain_text("vecinos no responde")
    with running_server(str(PENGUINS), "--port", str(urlsplit(address).port)):
        expect(tab.locator("#prediction")).to_be_visible(timeout=10_000)
        tab.reload()
        assert len(drawing(tab)["points"]) == 343
