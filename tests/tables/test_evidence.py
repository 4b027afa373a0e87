"""What a row or a cell is, by the evidence of its table, or a refusal that names the cause."""

import datetime as dt
import io

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import vecinos
from tests.tables.workbooks import workbook
from vecinos.runtime.errors import InputError
from vecinos.tables import choose_features

FIRMS = [["Acme", 12, 340.5], ["Bolt", 48, 120], ["Crux", 31, 97.25], ["Dyno", 27, 410]]
FIRMS += [["Echo", 55, 64], ["Flux", 19, 233]]
SUMS = [192, 1264.75]


def as_text(rows):
    return "".join(",".join("" if c is None else str(c) for c in row) + "\n" for row in rows)


in_both_formats = pytest.mark.parametrize(
    "save", [as_text, lambda rows: workbook(data=rows)], ids=["csv", "xlsx"]
)


def column(*cells, name="x"):
    return f"{name},y\n" + "".join(f'"{cell}",a\n' for cell in cells)


@in_both_formats
@pytest.mark.parametrize("at", [0, 3, 6])
def test_a_firm_called_total_is_a_record(read, save, at):
    rows = [*FIRMS[:at], ["Total", 40, 250], *FIRMS[at:]]
    table = read(save([["firm", "staff", "sales"], *rows]))
    assert table.texts("firm").to_list() == [row[0] for row in rows]


@in_both_formats
@pytest.mark.parametrize("name", ["Total", "Insgesamt", "合計", "España", None])
@pytest.mark.parametrize("at", [0, 6])
def test_a_row_of_sums_is_skipped_whatever_its_name(read, save, name, at):
    table = read(save([["firm", "staff", "sales"], *FIRMS[:at], [name, *SUMS], *FIRMS[at:]]))
    assert table.texts("firm").to_list() == [row[0] for row in FIRMS]


def test_a_total_that_sums_nothing_is_asked_about(read):
    text = as_text([["firm", "staff", "sales"], *FIRMS, ["Total", 900, 7000]])
    with pytest.raises(InputError, match=r"line 8: 'Total' may be a total.*skip_totals=True"):
        read(text)
    assert [len(read(text, skip_totals=skips)) for skips in (True, False)] == [6, 7]


def test_totals_of_groups_in_a_long_table_are_skipped(read):
    counts = {("North", "Men"): 410, ("South", "Men"): 95, ("North", "Women"): 388}
    counts |= {("South", "Women"): 120, ("North", "Total"): 798, ("South", "Total"): 215}
    table = read(as_text([["zone", "sex", "people"], *([*k, n] for k, n in counts.items())]))
    assert table.numbers("people").to_list() == [410, 95, 388, 120]


@pytest.mark.parametrize("seed", range(30))
def test_no_record_of_a_random_table_is_taken_for_a_total(read, seed):
    rng = np.random.default_rng(seed)
    numbers = rng.lognormal(2, 1.5, (rng.integers(8, 40), rng.integers(2, 5))).round(seed % 3)
    rows = [[f"firm {chr(65 + at % 26)}", *row] for at, row in enumerate(numbers)]
    header = ["firm", *"abcd"[: numbers.shape[1]]]
    assert len(read(as_text([header, *rows]))) == len(rows)


@in_both_formats
def test_a_name_over_several_columns_joins_those_below_it(read, save):
    top = [[None, "Men", None, "Women", None], ["town", "young", "old", "young", "old"]]
    rows = [[name, staff, staff + 1, staff + 2, staff + 3] for name, staff, _ in FIRMS]
    table = read(save(top + rows))
    assert table.names == ["town", "Men young", "Men old", "Women young", "Women old"]
    assert len(table) == len(rows)


@in_both_formats
def test_a_surveys_questions_are_no_record(read, save):
    top = [["Q1", "Q2", "Q3"], ["How old are you?", "How tall are you?", "Do you smoke?"]]
    rows = [[20 + at, 160.5 + at, "yes" if at % 2 else "no"] for at in range(9)]
    table = read(save(top + rows))
    assert (table.names, table.numbers("Q1").to_list()) == (top[0], [*range(20, 29)])


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["950", "1.2K", "3M", "1.1K"], [950, 1200, 3e6, 1100]),
        (["$5K", "$12.5K"], [5000, 12500]),
        (["300K", "295K", "310K"], [300, 295, 310]),
        (["1.5", "#DIV/0!", "#N/A", "#¡VALOR!", "2"], [1.5, None, None, None, 2]),
    ],
)
def test_magnitudes_and_errors(values, cells, numbers):
    assert values(column(*cells))["x"] == numbers


@pytest.mark.parametrize(
    "cells", [["1", "2", "3 o más"] * 4, ["1A", "2A", "1B", "2B"] * 3, ["0", "1", "2", "5+"] * 3]
)
def test_levels_are_categories(values, cells):
    assert values(column(*cells))["x"] == cells


def test_a_frames_own_text_is_categories():
    codes = [*map(str, range(100, 130)), "V22"]
    assert vecinos.read_table(pl.DataFrame({"code": codes})).frame["code"].to_list() == codes


def test_a_formula_with_no_saved_value_is_refused_only_where_it_is_used(read):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in ["x", "double"], [1.5, "=A2*2"], [4, "=A3*2"], [2.5, "=A4*2"]:
        book.active.append(row)
    book.save(content)
    table = read(content.getvalue())
    with pytest.raises(InputError, match=r"line 2, column 'double'.* no saved value"):
        choose_features(table)
    assert choose_features(table, ignore=["double"]).names == ["x"]


def test_a_missing_code_is_kept_out_of_a_target_and_of_new_data():
    x = np.arange(60.0) / 6
    train = pl.DataFrame({"x": x, "y": np.where(np.arange(60) % 10, 20 + x, -999)})
    model = vecinos.TableModel(vecinos.KNeighborsRegressor(3)).fit(train)
    assert model.predict(train) == pytest.approx(20 + x, abs=0.5)
    coded, absent, far = model.predict(pl.DataFrame({"x": [-999, None, 99]}))
    assert coded == absent < far


def test_a_time_with_no_zone_is_in_the_zone_that_was_learnt(read):
    schema = choose_features(read("at\n2024-01-31 09:00-05:00\n2024-01-31 15:00-05:00\n"))
    days = schema.features(read("at\n2024-01-31 09:00\n", schema=schema))["at"][0]
    assert dt.datetime(1970, 1, 1) + dt.timedelta(days) == dt.datetime(2024, 1, 31, 14)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Logroño", "Málaga"]),
        ("cp1254", ["Muğla", "Eskişehir"]),
        ("cp1251", ["Новгород", "Самара"]),
        ("gbk", ["广州", "深圳"]),
        ("cp932", ["東京都", "大阪府"]),
        ("cp949", ["서울", "부산"]),
    ],
)
def test_code_pages(read, encoding, words):
    text = "n,city\n" + "".join(f"{at},{words[at % 2]}\n" for at in range(40))
    assert read(text.encode(encoding)).texts("city").to_list() == words * 20


def test_a_web_page_is_no_table(read):
    with pytest.raises(InputError, match="is an HTML or XML page"):
        read("<html>\n<table>\n<tr><td>1,5</td></tr>\n<tr><td>2,5</td></tr>\n</table>")


def test_an_arff_rows_weight_counts(tmp_path):
    top = "@relation r\n@attribute x real\n@attribute c {a,b}\n@data\n"
    (path := tmp_path / "t.arff").write_text(top + "1,a\n2,a\n3,b,{9}\n")
    model = vecinos.TableModel(n_neighbors=3, weights="uniform").fit(path)
    assert model.predict(pl.DataFrame({"x": [1.5]})).tolist() == ["b"]
    with pytest.raises(InputError, match="weights, which clusters do not take"):
        vecinos.TableModel(vecinos.KMeans(2)).fit(path)
    assert vecinos.TableModel(vecinos.KMeans(2), ignore="weight").fit(path).predict(path).any()


@pytest.mark.parametrize("first", [["Ana", "absent", "absent"], ["Ana", "pending", None]])
def test_a_first_record_with_words_is_no_header(read, first):
    assert len(read(as_text([["firm", "staff", "sales"], first, *FIRMS]))) == 1 + len(FIRMS)


@pytest.mark.parametrize(
    "top",
    [
        [["StartDate", "Q1", "Q2"], ["Start Date", "Bicycle", "Gender"]],
        [["ResponseId", "Q1", "Q2"], ["Respondent", "Do you cycle?", "Which gender?"]],
        [["Respondent", "Travel", None], [None, "Car", "Response"]],
    ],
)
def test_a_survey_of_words_alone(read, top):
    rows = [[f"2024-01-{10 + at}", "Car" if at % 3 else None, "FM"[at % 2]] for at in range(12)]
    assert len(read(as_text(top + rows))) == len(rows)


@pytest.fixture(params=["to_csv", "to_excel"])
def from_pandas(request, read):
    def from_pandas(frame):
        getattr(frame, request.param)(content := io.BytesIO())
        return read(content.getvalue())

    return from_pandas


@pytest.fixture(scope="module")
def sales():
    rng = np.random.default_rng(0)
    keys = {"zone": [*"NSEW"], "item": ["tea", "jam"], "year": [2023, 2024]}
    columns = {name: rng.choice(values, 200) for name, values in keys.items()}
    return pd.DataFrame(columns | {"units": rng.integers(1, 99, 200)})


def test_columns_of_several_levels(from_pandas, sales):
    pivot = sales.pivot_table("units", "zone", ["item", "year"], "sum")
    table = from_pandas(pivot)
    assert table.names == ["zone", "jam 2023", "jam 2024", "tea 2023", "tea 2024"]
    assert table.numbers("tea 2023").to_list() == pivot["tea", 2023].tolist()


@pytest.mark.parametrize("statistic", ["sum", "mean", "median", "max"])
def test_a_pivot_tables_margin(from_pandas, sales, statistic):
    pivot = sales.pivot_table("units", "zone", "item", statistic, margins=True)
    assert from_pandas(pivot).texts("zone").to_list() == [*"ENSW"]


def test_statistics_at_the_foot(read):
    numbers = np.array([row[1:] for row in FIRMS])
    statistics = {"Mean": np.mean, "SD": np.std, "Min": np.min, "Max": np.max}
    foot = [[name, *of(numbers, axis=0).round(2)] for name, of in statistics.items()]
    assert len(read(as_text([["firm", "staff", "sales"], *FIRMS, *foot]))) == len(FIRMS)
    people = [["Min", 20, 100], ["Max", 30, 200]]
    assert len(read(as_text([["firm", "staff", "sales"], *FIRMS, *people]))) == len(FIRMS) + 2


@pytest.mark.parametrize("are_above", [False, True])
def test_subtotals_with_no_word_for_them(read, are_above):
    rows = []
    for group in FIRMS[:2], FIRMS[2:]:
        subtotal = [["Kelet", *np.sum([row[1:] for row in group], axis=0)]]
        rows += subtotal + group if are_above else group + subtotal
    table = read(as_text([["firm", "staff", "sales"], *rows, ["Mindösszesen", *SUMS]]))
    assert table.texts("firm").to_list() == [row[0] for row in FIRMS]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1.2 Mio", "3.4 Mio", "800000", "2 Mio"], "'800000' is not a number in Mio"),
        (["50 DR", "100", "20 DR", "5 DR"], "'100' is not a number in DR"),
        (["58:30", "1:02:11", "1:05:40"], "'58:30' may be minutes and seconds"),
    ],
)
def test_a_cell_on_another_scale_is_refused(values, cells, cause):
    with pytest.raises(InputError, match=cause):
        values(column(*cells))


def test_units_in_formats_count_where_they_differ(values):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["mass"])
    for line, (mass, unit) in enumerate([(2, "kg"), (900, "g"), (3, "kg"), (4, "kg")], 2):
        book.active.cell(line, 1, mass).number_format = f'0" {unit}"'
    book.save(content)
    with pytest.raises(InputError, match="'900 g' is not a number in kg"):
        values(content.getvalue())


@pytest.mark.parametrize(
    ("usual", "others", "are_codes"),
    [
        (range(20, 29), [-999, -888], True),
        (range(20, 29), [-999.25], True),
        (range(1, 6), [98, 98, 99], True),
        ([-15, *range(10, 500, 40)], [-200] * 3, False),
        (range(100, 5000, 400), [-99], False),
    ],
)
def test_codes_and_numbers_like_them(read, usual, others, are_codes):
    table = read(column(*usual, *others))
    found = choose_features(table).features(table)["x"].to_list()
    assert found == [*usual, *([None] * len(others) if are_codes else others)]


def test_fill_writes_over_no_number_that_may_be_meant():
    def table(code):
        return {"x": np.arange(23.0) ** 2, "price": [*range(5, 105, 5), *[code] * 3]}

    assert vecinos.fill(table(-999)).to_frame()["price"].min() == 5
    with pytest.raises(InputError, match=r"999 in column 'price' may mark.*missing=.*keep="):
        vecinos.fill(table(999))


@pytest.mark.parametrize("seed", range(40))
def test_a_film_called_total_recall_is_never_lost(read, seed):
    rng = np.random.default_rng(seed)
    titles = rng.permutation(["Total Recall", "Alien", "Heat", "Jaws", "Up", "Big", "Her", "Ran"])
    rows = [[title, rng.integers(1985, 1995), rng.integers(70, 80) / 10] for title in titles]
    assert len(read(as_text([["film", "year", "rating"], *rows]))) == len(rows)


@pytest.mark.parametrize(
    "text",
    [
        "n,a,b\np,100,250\nq,100,200\nr,200,300\ns,300,100\nt,300,2000\nu,1000,200\n",
        "hour,cells\n" + "".join(f"{hour},{2**hour}\n" for hour in range(12)),
        "who,hours,score,grade\na,1,40,Poor\nb,2,50,Poor\nc,5,80,Good\nd,6,90,Good\ne,3,65,Average\n",
        as_text([["firm", "staff", "sales"], ["Ana", "no show", "absent"], *FIRMS]),
    ],
)
def test_a_record_that_agrees_by_chance_is_kept(read, text):
    assert len(read(text)) == text.count("\n") - 1


def test_a_new_row_that_sums_the_others_gets_its_answer(read):
    schema = choose_features(read("a,b\n3,1.5\n40,2\n"))
    assert len(read("a,b\n10,1\n20,2\n5,3\n35,\n", schema)) == 4


@pytest.mark.filterwarnings("ignore:.*if it marks a missing value")
@pytest.mark.parametrize("cells", [[5, 9, 19, 99] * 5, [*range(-15, 30, 3), -100, -100, -100]])
def test_a_top_price_and_a_total_loss_are_numbers(read, cells):
    table = read(column(*cells))
    assert choose_features(table).features(table)["x"].to_list() == cells
