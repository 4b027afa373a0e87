"""Totals among the rows, and the ways of particular programs."""

from datetime import datetime

import pytest

from tests.tables.workbooks import workbook
from vecinos.runtime.errors import InputError
from vecinos.tables import choose_features

HOMES = [[50, 100.5], [60, 120], [75, 140]]
NORTH, SOUTH = ([[zone, *home] for home in HOMES] for zone in ("Norte", "Sur"))


def as_text(rows):
    return "".join(",".join("" if c is None else str(c) for c in row) + "\n" for row in rows)


@pytest.mark.parametrize("save", [as_text, lambda rows: workbook(data=rows)], ids=["csv", "xlsx"])
@pytest.mark.parametrize(
    "rows",
    [
        [
            *NORTH,
            ["Total Norte", 185, 360.5],
            *SOUTH,
            ["Total Sur", 185, 360.5],
            ["Total general", 370, 721],
        ],
        [*NORTH, ["Norte Total", None, 360.5], *SOUTH, ["Subtotal", None, 360.5]],
        [["Total", 370, 721], *NORTH, *SOUTH],
        [*NORTH, *SOUTH, ["Promedio", 61.67, 120.2]],
        [*NORTH, *SOUTH, ["Total", 370, 721], ["Average", 62, 120.17]],
        [*NORTH, *SOUTH, [None, None, 721]],
        [*NORTH, *SOUTH, [None, None, 720]],  # of terms that were rounded after it was summed
        [*NORTH, *SOUTH, [None, 370, 721]],
    ],
)
def test_totals_are_skipped(read, notes, save, rows):
    table = read(save([["zona", "m2", "precio"], *rows]))
    assert table.numbers("m2").to_list() == [50, 60, 75] * 2
    assert "totals" in notes[1]


def test_an_average_under_a_column_of_numbers(values):
    assert values(as_text([["m2", "p"], *HOMES, ["Promedio", 120.17]]))["m2"] == [50, 60, 75]


@pytest.mark.parametrize(
    "rows",
    [
        [*NORTH, ["Total Recall", 80, 90], *SOUTH],
        [*NORTH, *SOUTH, ["Media", 55, 99]],
        [*NORTH, *SOUTH, [None, None, 700]],
        [["Poor", 10, 10], ["Average", 20, 20], ["Good", 30, 30], ["Average", 20, 20]],
        [["Partial", 1, 0], ["Total", 1, 0], ["Partial", 1, 1], ["Total", 1, 1]],
        [*NORTH, ["Total", 185, 360.5], *SOUTH, ["Total", 7, 8], *SOUTH, ["Total", 9, 9], *NORTH],
    ],
)
def test_records_that_only_look_like_totals_are_kept(read, rows):
    assert len(read(as_text([["zona", "m2", "precio"], *rows]))) == len(rows)


@pytest.mark.parametrize(
    "cells",
    [
        ['"Soon" is what he said', "b", "c"],
        ['"opened', "b", "c", 'closed"', "e"],
        ['"never closed', "b", "c"],
    ],
)
def test_quotes_are_plain_text_in_a_tsv_that_does_not_quote(read, cells):
    table = read("n\ttext\n" + "".join(f"7\t{cell}\n" for cell in cells))
    assert table.texts("text").to_list() == cells


def test_a_tsv_may_quote_as_csv_does(read):
    table = read('n\ttext\n5\t"two\nlines"\n7\t"a ""b"""\n')
    assert table.texts("text").to_list() == ["two\nlines", 'a "b"']


def test_a_quote_that_may_have_swallowed_rows_is_refused(read):
    with pytest.raises(InputError, match="line 2: a quote makes one cell of 3 lines"):
        read('n,text\n5,"opened\n6,b\n7,closed"\n8,c\n')


def test_double_colons(read):
    table = read("1::10::5::900000001\n1::12::3::900000002\n2::10::4::900000007\n")
    assert table.cells.shape == (3, 4)
    assert table.cells.row(0) == ("1", "10", "5", "900000001")


def test_orange(read):
    top = "who\tplay\twind\theat\r\nstring\tdiscrete\td\tcontinuous\r\nmeta\tclass\t\t\r\n"
    table = read(top + "a\tyes\t1\t8.5\r\na\tno\t2\t?\r\n\r\n")
    schema = choose_features(table, target=table.declared_target)
    assert schema.target == "play"
    assert schema.features(table).rows() == [("1", 8.5), ("2", None)]


def test_a_header_that_does_not_name_the_class(read):
    table = read(";;; a comment\n;;; another\n\nX,Y\n\n" + "SKY,1.0,2.5\nGRASS,3.0,4.5\n" * 4)
    assert (table.names, table.declared_target) == (["column_1", "X", "Y"], "column_1")
    assert len(table) == 8


def test_doubled_tabs(read):
    rows = "1.5\t2.5\t1\n" * 4
    assert read(rows + "3.5\t\t4.5\t2\n" + rows).cells.row(4) == ("3.5", "4.5", "2")
    with pytest.raises(InputError, match="line 5 has 4 fields"):
        read(rows + "3.5\t\t4.5\t2\n" + rows + "1.5\t\t1\n")


def test_arff_as_weka_reads_it(values):
    many = ", ".join(f"v{n}" for n in range(35))
    top = f"@relation r\n@attribute a {{{many}}} % a comment\n@attribute 'b %' string % more\n"
    rows = "v1,x % note\nv2,'it\\'s, 5%',\nv3\t'?'\nv4,z,{2}\n{1 w}\nv5,\n"
    found = values(top + "@data\n" + rows)
    assert found["a"] == ["v1", "v2", "v3", "v4", "v0", "v5"]
    assert found["b %"] == ["x", "it's, 5%", None, "z", "w", None]


@pytest.mark.parametrize(
    ("pattern", "cell", "moment"),
    [
        ("yy-MM-dd", "20-02-01", datetime(2020, 2, 1)),
        ("yyyy-MM", "2020-02", datetime(2020, 2, 1)),
        ("MM/dd/yyyy HH:mm", "02/01/2020 06:00", datetime(2020, 2, 1, 6)),
        ("yyyy-MM-dd'T'HH:mm:ss", "2020-02-01T06:00:00", datetime(2020, 2, 1, 6)),
    ],
)
def test_arff_dates_follow_their_pattern(values, pattern, cell, moment):
    top = f'@relation r\n@attribute d date "{pattern}"\n@data\n'
    days = (moment - datetime(1970, 1, 1)).total_seconds() / 86_400
    assert values(f'{top}"{cell}"\n?\n') == {"d": [days, None]}
    with pytest.raises(InputError, match="'soon' on line 4"):
        values(top + "soon\n")
