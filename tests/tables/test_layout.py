"""Finding the rows and the header in text."""

import csv
import io
import random

import pytest


def test_semicolons_with_decimal_commas(values):
    assert values("peso;clase\n1,5;a\n2,25;b") == {"peso": [1.5, 2.25], "clase": ["a", "b"]}


def test_a_byte_order_mark_does_not_make_a_header(values):
    assert values("\ufeff7,1\n8,2") == {"column_1": [7, 8], "column_2": [1, 2]}


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("x,y\n1,2\n", ["x", "y"], 1),
        ("5.1,3.5,setosa\n", 3, 1),
        ("1,2,3\n7,1,2\n", 3, 2),
        ("0,1,2\n3,4,5\n6,7,8\n", 3, 3),
        ("0,1\n5,3\n2,2\n", 2, 3),
        ("1,5;2,5\n3,5;4,25\n", 2, 2),
        ("1,5;2;a\n3,5;4;b\n", 3, 2),
        ("1,5\t2,5\n3,5\t4,25\n", 2, 2),
        ("NA,2,a\n3,4,b\n5,6,a\n", 3, 3),
        ("1,,\n3,4,b\n5,6,a\n", 3, 3),
        ("red,?,?\nblue,1,2\nred,3,5\n", 3, 3),
        ("y,n,dem\nn,n,rep\ny,y,dem\n", 3, 3),
        ("colour,class\nred,a\nblue,b\n", ["colour", "class"], 2),
        ("x,y,class\nn,y,a\ny,n,b\n", ["x", "y", "class"], 2),
        ("0,1,2\n0.5,3,1.5\n2,1,7\n", ["0", "1", "2"], 2),
        ("0,1\n0.5,3\n2,1\n", ["0", "1"], 2),
        ("0,1,2,class\n0.5,3,1.5,a\n2,1,7,b\n", ["0", "1", "2", "class"], 2),
        ("land,2019,2020,2021\nes,5,3,9\npt,1,8,2\n", ["land", "2019", "2020", "2021"], 2),
        ("land,2019,2020\nes,5,3\npt,1,8\n", ["land", "2019", "2020"], 2),
        ("1st,2nd,class\n5,3,a\n1,8,b\n", ["1st", "2nd", "class"], 2),
        ("400nm,450nm,class\n5,3,a\n1,8,b\n", ["400nm", "450nm", "class"], 2),
        (",a\n0,5\n1,3\n", ["column_1", "a"], 2),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n', ["column_1", "a", "b"], 2),
        ("# a b c\n1.0 2.5 3.0\n4.0 5.0 6.5\n", ["a", "b", "c"], 2),
        ("# made today\n# by us, here\na,b,c\n1,2,3\n4,5,7\n", ["a", "b", "c"], 2),
        ("Our survey of the year\n\na;b\n1;2\n4;5\n", ["a", "b"], 2),
        ("Title\n1,2,3\n4,5,9\n7,7,1\n", 3, 3),
        ("Title\ncolour,class\nred,a\nblue,b\n", ["colour", "class"], 2),
        ("size,size,\nw,h,class\n1,2,a\n3,5,b\n", ["w", "h", "class"], 2),
        ("w,h,class\nmm,(kg),\n1,2,a\n3,5,b\n", ["w", "h", "class"], 2),
        ("a,a,a_2\n1,2,3\n", ["a", "a_3", "a_2"], 1),
        ("*,^a.*$,c\n1,2,3\n", ["*", "^a.*$", "c"], 1),
        ("a,,b,\n1,,2,\n3,,5,\n", ["a", "b"], 2),
        ("a,b\n1,2,\n3,5,\n", ["a", "b"], 2),
        ("a,b,c,\n1,2,3\n3,5,6\n", ["a", "b", "c"], 2),
        ("a,b,c\n1,2,\n3,5,\n", ["a", "b", "c"], 2),
        ("a,b,c\n1,2,x\n3,5,y\nSource: us\n", ["a", "b", "c"], 2),
        ("a,b,c\nx,1,2\ny,3,5\nTotal,4,7\n,,\nprovisional,,\n", ["a", "b", "c"], 2),
        ("a,b,c\nx,u,2\ny,v,5\nSource:,the census,\n", ["a", "b", "c"], 2),
        ("a,b,c\nx,1,2\ny,3,5\nz,4,4\nFuente,INE,\n", ["a", "b", "c"], 3),
        ("a,b,c\nx,u,2\ny,v,5\n,,\np,provisional,\ne,estimated,\n", ["a", "b", "c"], 2),
        ("a,b,c\nx,u,2\ny,v,5\nz,u,\n", ["a", "b", "c"], 3),
        ("a,b,c\nnote,u,2\ny,v,5\nnote,u,\n", ["a", "b", "c"], 3),
        ("a,b,c\nx,1,2\ny,3,5\nz,,\n", ["a", "b", "c"], 3),
        ("text,class\ngood day,a\nbad day,\n", ["text", "class"], 2),
        ("x\n1\n2\n", ["x"], 2),
        ("1.5\n2.5\n", 1, 2),
        ("peso\n1,5\n2,25\n3\n", ["peso"], 3),
        ("peso\n1,5\n2,25\n", ["peso"], 2),
        ("body mass\n15\n25\n31\n", ["body mass"], 3),
        ("text\nthe red fox\na dog barks at it\nnothing\n", ["text"], 3),
        ("text\nthe red fox\na dog barks\nbirds fly high\n", ["text"], 3),
        ("first name,home town\nAna M,San Juan\nLuis P,La Paz\n", ["first name", "home town"], 2),
        ("text\tclass\nyes, we can\ta\nno, we do not\tb\n", ["text", "class"], 2),
        ("when,x\n2024-01-01 10:00,1\n2024-01-02 11:30,5\n", ["when", "x"], 2),
        ("400.5,401.2,class\n0.3,0.1,a\n0.2,0.4,b\n", ["400.5", "401.2", "class"], 2),
        ("a,b\r\r\n1,2\r\r\n3,5\r\r\n", ["a", "b"], 2),
        ("a|b\n1|2\n", ["a", "b"], 1),
    ],
)
def test_header_and_rows(read, text, names, rows):
    table = read(text)
    if isinstance(names, int):
        names = [f"column_{at + 1}" for at in range(names)]
    assert (table.names, len(table)) == (names, rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        ("a,b\n", "no rows of data"),
        ("a,b,c\n1,2,3\n4,5\n7,8,9\n", "line 3 has 2 fields where other lines have 3"),
        ("a,b,c\n1,2,3\n4,5,6,7\n7,8,9\n", "line 3 has 4 fields"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "line 4 has 2 fields"),
        ("a,b,c,d\n1,2,3\n4,5,6\n7,8,9\n", "line 1 has 4 fields"),
        ("a,b,c\n1,5,2,x\n2,5,3,y\n3,5,1,x\n", "line 1 has 3 fields"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3: a cell opens with a quote"),
        ("1,oops,7\n4,5,6\n7,8,1\n", "line 1 .* 'oops'.* header=True or header=False"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_options_overrule_what_the_file_suggests(read):
    assert read("1,2\n3,4\n", header=True).names == ["1", "2"]
    assert len(read("a,b\nc,d\n", header=False)) == 2
    assert read("a:b\n1:2\n", delimiter=":").names == ["a", "b"]
    table = read("x,y\n9,9\na,b\n1,2\n", skip_rows=2)
    assert (table.names, table.lines.tolist()) == (["a", "b"], [4])


@pytest.mark.parametrize(
    "option",
    [
        {"delimiter": "ab"},
        {"decimal": ";"},
        {"date_order": "dym"},
        {"skip_rows": -1},
        {"encoding": "x"},
    ],
)
def test_bad_options_are_named(read, option):
    with pytest.raises(
        ValueError, match=f"^{next(iter(option))} takes|{next(iter(option))}=.* not a known"
    ):
        read("a,b\n1,2\n", **option)


def test_what_is_skipped_is_told(read, notes):
    read("Survey\na,b\nx,1\ny,2\nTotal,3\n")
    assert "line 1: 'Survey'" in notes[1]
    assert "line 5: 'Total'" in notes[2]


@pytest.mark.parametrize("loose", ["", '5" nail'])
def test_lines_count_blank_lines_and_line_breaks_in_cells(read, loose):
    table = read(f'Title\n\na,b\n1,"x\ny"\n\n2,{loose}\n3,z\n')
    assert table.lines.tolist() == [4, 7, 8]
    assert table.texts("b").to_list() == ["x\ny", loose, "z"]


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_cells_come_back_as_the_csv_module_wrote_them(read, delimiter):
    rng = random.Random(0)
    for _ in range(40):
        rows = [
            [str(at), *("".join(rng.choices('ab,;\t"\n é', k=rng.randrange(5))) for _ in range(2))]
            for at in range(rng.randrange(1, 8))
        ]
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter).writerows([["n", "a", "b"], *rows])
        table = read(text.getvalue(), delimiter=delimiter)
        assert [list(row) for row in table.cells.fill_null("").rows()] == rows


@pytest.mark.parametrize("last", ['"a,b"', '5" nail'])
def test_quotes_in_a_file_of_megabytes(read, last):
    cells = [f'{"x" * (at % 7)},"\n' * 3 + "y" for at in range(70_000)]
    lines = [f'{at},"' + cell.replace('"', '""') + '"\n' for at, cell in enumerate(cells)]
    table = read("n,text\n" + "".join(lines) + f"0,{last}\n", delimiter=",")
    assert table.texts("text").to_list() == [*cells, last.strip('"')]
    assert table.lines[-1] == 2 + 4 * len(cells)


def test_a_title_above_lines_longer_than_the_sniffed_sample(read):
    header = ";".join(f"band {at}" for at in range(1500))
    assert read(f"Some spectra\n{header}\n{'1,5;' * 1499}2\n").cells.shape == (1, 1500)


def test_a_header_of_dates_is_pointed_out(values):
    with pytest.raises(ValueError, match=r"line 1.*'1/22/20'.*header=True"):
        values("land,1/22/20,1/23/20\nes,5,3\npt,1,8\n")
