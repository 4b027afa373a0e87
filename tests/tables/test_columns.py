"""Numbers, dates, categories and labels."""

from datetime import datetime, timedelta

import pytest


def column(*cells, delimiter=";"):
    return f"x{delimiter}y\n" + "".join(f'"{cell}"{delimiter}a\n' for cell in cells)


def days(*moment):
    return (datetime(*moment) - datetime(1970, 1, 1)) / timedelta(days=1)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.234,5", "2"], [1234.5, 2]),
        (["1,234.5", "2"], [1234.5, 2]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["1.234", "0.125"], [1.234, 0.125]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1\xa0234,5", "12 000"], [1234.5, 12000]),
        (["1'234.5", "2"], [1234.5, 2]),
        (["4,516e+04", "1"], [45160, 1]),
        (["−3", "(2.5)", "4-", "+1", " 7 "], [-3, -2.5, -4, 1, 7]),
        (["\uff11\uff12", "3"], [12, 3]),
        (["$1,200.50", "-$3", "4"], [1200.5, -3, 4]),
        (["12,5 %", "3%"], [12.5, 3]),
        ([" $ 1,200.50 ", " $ -   ", " $ (35.00)", " $   7.00 "], [1200.5, 0, -35, 7]),
        ([" 1.200,50 € ", " -   € ", "-35,00 €"], [1200.5, 0, -35]),
        (["R$ 1.200,50", "-R$ 35,00"], [1200.5, -35]),
        (["US$12.50", "4"], [12.5, 4]),
        (["USD 12.50", "-USD 3.00", "USD -4.25"], [12.5, -3, -4.25]),
        (["CHF\xa01'200.50", "CHF\xa07.00"], [1200.5, 7]),
        (["EUR 1.200,50", "EUR 1.200"], [1200.5, 1200]),
        (["12 kg", "3.5 kg"], [12, 3.5]),
        (["1", "", "?", "NA", "n/a", "NaN", "-"], [1] + [None] * 6),
    ],
)
def test_numbers(values, cells, numbers):
    assert values(column(*cells))["x"] == numbers


@pytest.mark.parametrize(("cell", "delimiter"), [("1.234", ";"), ("1,234", "\t"), ("1,234", ",")])
def test_three_digits_after_a_mark_are_ambiguous(values, cell, delimiter):
    text = column("7", cell, delimiter=delimiter)
    with pytest.raises(ValueError, match=f"line 3, column 'x': '{cell}' .* decimal='.' or"):
        values(text)
    assert values(text, decimal=cell[1])["x"] == [7, 1.234]
    assert values(text, decimal=".,".replace(cell[1], ""))["x"] == [7, 1234]


def test_between_commas_a_point_is_a_decimal_point(values):
    assert values("x,y\n1.234,a\n7,b\n")["x"] == [1.234, 7]


def test_another_column_can_show_the_decimal_mark(values):
    assert values("x;y\n1.234;0,5\n7;2\n")["x"] == [1234, 7]
    assert values("x;y\n1.234;0.5\n7;2\n")["x"] == [1.234, 7]


def test_one_slip_does_not_turn_decimals_into_thousands(values):
    with pytest.raises(ValueError, match=r"line \d, column 'x'"):
        values(column("1.234", "2.345", "3.456", "2,5", "4.567", delimiter=","))


@pytest.mark.parametrize("word", ["oops", "inf", "1e999", "2,5", "<5", "3 kg"])
def test_a_word_among_numbers_is_reported_with_its_line(values, word):
    text = column("1.5", "2.5", word, "4.5")
    with pytest.raises(ValueError, match=r"line 4, column 'x': .*missing=.*categorical="):
        values(text)
    assert values(text, missing=[word])["x"] == [1.5, 2.5, None, 4.5]
    assert values(text, categorical=["x"])["x"][2] == word


def test_a_second_unit_is_refused(values):
    with pytest.raises(ValueError, match="'900 g' is not a number in kg"):
        values(column("1 kg", "2 kg", "900 g"))
    with pytest.raises(ValueError, match="'EUR 3' is not a number in USD"):
        values(column("USD 1", "USD 2", "EUR 3"))


@pytest.mark.parametrize("codes", [["INV 1001", "INV 1002"], ["USD", "EUR"], ["CAD101", "CAD205"]])
def test_other_letters_in_front_make_a_code(values, codes):
    assert values(column(*codes))["x"] == codes


@pytest.mark.parametrize("currency", ["$", "R$ ", "USD "])
def test_a_total_of_money_is_skipped(values, currency):
    text = f"c,p\na,{currency}1.50\nb,{currency}2.50\na,{currency}3.50\nTotal,{currency}7.50\n"
    assert values(text) == {"c": ["a", "b", "a"], "p": [1.5, 2.5, 3.5]}


def test_measurements_stay_numbers_under_a_frequent_word(values):
    with pytest.raises(ValueError, match=r"'unknown' is not a number \(the first of 9"):
        values(column(*["unknown"] * 9, 1.5, 2.5, 3.5, 4.5))


def test_a_few_numerals_among_words_are_categories(values):
    assert values(column("01", "A3", "B", "B"))["x"] == ["01", "A3", "B", "B"]


def test_a_numeric_code_for_gaps_is_matched_by_value(values):
    assert values(column("-200", "-200,0", "1,5"), missing=["-200"])["x"] == [None, None, 1.5]


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        *(
            (cell, (2024, 1, 31))
            for cell in [
                *["2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.2024", "31/01/24"],
                *["31 Jan 2024", "31-JAN-24", "January 31, 2024", "31 de enero de 2024"],
                *["31-ene.-24", "Wednesday, January 31, 2024", "miércoles, 31 de enero de 2024"],
            ]
        ),
        ("2024-01-31 18:30", (2024, 1, 31, 18, 30)),
        ("1/31/2024 12:30:15 AM", (2024, 1, 31, 0, 30, 15)),
        ("1/31/2024 3:05\u202fPM", (2024, 1, 31, 15, 5)),
        ("31/01/2024 3:05:00 p.\xa0m.", (2024, 1, 31, 15, 5)),
        ("31/01/2024 12:05:00 a. m.", (2024, 1, 31, 0, 5)),
        ("Mar 5, 2024", (2024, 3, 5)),
        ("mar 5 mar 2024", (2024, 3, 5)),
        ("2024-01-31T18:30:00Z", (2024, 1, 31, 18, 30)),
        ("2024-01-31T18:30:00-03:30", (2024, 1, 31, 22)),
        ("06:00", (1970, 1, 1, 6)),
    ],
)
def test_dates_are_days(values, cell, moment):
    assert values(column(cell, ""))["x"] == [pytest.approx(days(*moment), abs=1e-9), None]


def short(year):
    return f"13/01/{year % 100:02}"


def test_short_years_lie_in_the_century_that_the_column_shows(values):
    now = datetime.now().year
    for years in [now - 60, now - 55, now - 3], [now - 75, now - 50, now - 20], [now - 1, now + 5]:
        found = values(column(*map(short, years)), date_order="dmy")["x"]
        assert found == [days(year, 1, 13) for year in years]


def test_nobody_is_born_in_the_future(values):
    years = datetime.now().year - 95, datetime.now().year - 20
    text = column(*map(short, years)).replace("x", "Date of birth")
    assert values(text, date_order="dmy")["Date of birth"] == [days(y, 1, 13) for y in years]


def test_a_short_year_that_may_be_of_either_century_is_refused(values):
    with pytest.raises(ValueError, match=r"line 3, column 'x'.* write its year in full"):
        values(column(short(datetime.now().year), short(datetime.now().year + 25)))


def test_day_and_month_may_be_ambiguous(values):
    text = column("05/05/2024", "01/02/2024")
    with pytest.raises(ValueError, match=r"line 3, column 'x': '01/02/2024' .* date_order='dmy'"):
        values(text)
    assert values(text, date_order="dmy")["x"][1] == days(2024, 2, 1)
    assert values(text, date_order="mdy")["x"][1] == days(2024, 1, 2)
    assert values(column("01/02/2024", "13/02/2024"))["x"][0] == days(2024, 2, 1)
    assert values(column("24-02-01"), date_order="ymd")["x"] == [days(2024, 2, 1)]


@pytest.mark.parametrize("cells", [["2024-01-31", "2023-02-29"], ["31/01/2024", "01/31/2024"]])
def test_an_impossible_date_is_reported(values, cells):
    with pytest.raises(ValueError, match=r"line 3.* is not a date"):
        values(column(*cells))


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["NA", "EU", "None"], ["NA", "EU", "None"]),
        (["a", "?", "", " a "], ["a", None, None, "a"]),
        (["1", "1.0", "1,0", "01", "10", "1.5"], ["1", "1", "1", "01", "10", "1.5"]),
        (["León", "Leo\u0301n"], ["León", "León"]),
    ],
)
def test_labels(read, cells, labels):
    assert read(column(*cells), header=True).labels("x").to_list() == labels


def test_labels_that_differ_by_case_stay_apart_with_a_warning(read):
    table = read("x,y\n1,hid\n2,hId\n3,had\n")
    with pytest.warns(UserWarning, match="'hid', 'hId'"):
        assert table.categories("y").to_list() == ["hid", "hId", "had"]


def test_columns_are_found_by_name_or_position(read):
    table = read('Body Mass,"a,b",1,d,e\nx,5,x,7,2\n')
    assert [table.find(c) for c in ("body_mass", "2", "1", 1)] == [
        "Body Mass",
        "a,b",
        "1",
        "Body Mass",
    ]
    assert table.find_all(["a,b", "e, 3-4"]) == ["a,b", "e", "1", "d"]
    with pytest.raises(ValueError, match=r"did you mean 'Body Mass'.* from 1 to 5"):
        table.find("Body Mas")
    for position in ("0", "6", "4-9"):
        with pytest.raises(ValueError, match="has no column"):
            table.find_all([position])


def test_messages_cannot_drive_a_terminal(values):
    with pytest.raises(ValueError, match=r"\\x1b\[2J") as error:
        values(column(1, 2, "\x1b[2J"), encoding="utf-8")
    assert "\x1b" not in str(error.value)
