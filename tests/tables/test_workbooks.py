"""A cell means what its format shows, and goes back to a workbook as it came."""

import io
import struct
import zipfile
from dataclasses import replace
from datetime import date, datetime, time, timedelta

import numpy as np
import openpyxl
import polars as pl
import pytest
import xlwt

from tests.tables.workbooks import cell, sheet_data, workbook
from vecinos.runtime.errors import InputError
from vecinos.tables import choose_features, limits, open_table, write_table

HEADER = ["share", "postcode", "took", "day", "class"]
CODES = ["0.0%", "00000", "[h]:mm:ss", "dd/mm/yyyy", "General"]
ROWS = [
    [0.07, 8001, 1.5, 45322, "a"],
    [0.2, 28001, 0.25, 45323, None],
    [1.255, 901, 2, 45324, None],
    [0, 8002, 0.5, 45325, "b"],
]
SHOWN = [
    ("7%", "08001", "36:00:00", "2024-01-31", "a"),
    ("20%", "28001", "06:00:00", "2024-02-01", "a"),
    ("125.5%", "00901", "48:00:00", "2024-02-02", "a"),
    ("0%", "08002", "12:00:00", "2024-02-03", "b"),
]


def xlsx(header=HEADER, rows=ROWS, codes=CODES, merged="E2:E4"):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(header)
    for line, row in enumerate(rows, 2):
        for at, (value, code) in enumerate(zip(row, codes, strict=True), 1):
            book.active.cell(line, at, value).number_format = code
    if merged:
        book.active.merge_cells(merged)
    book.save(content)
    return content.getvalue()


def xls():
    book, content = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("data", cell_overwrite_ok=True)
    for line, row in enumerate([HEADER, *ROWS]):
        for at, value in enumerate(row):
            sheet.write(line, at, value, xlwt.easyxf(num_format_str=CODES[at]))
    sheet.write_merge(1, 3, 4, 4, "a")
    book.save(content)
    return content.getvalue()


def ods(last_rows='<t:table-cell t:number-columns-repeated="16384"/>'):
    def typed(kind, value="", text="", more=""):
        name = f"{kind}-value" if kind in ("date", "time") else "value"
        stored = f'o:value-type="{kind}" o:{name}="{value}" {more}'
        return f"<t:table-cell {stored}><x:p>{text}</x:p></t:table-cell>"

    lines = ["".join(typed("string", text=name) for name in HEADER)]
    for (share, code, took, _, label), shown in zip(ROWS, SHOWN, strict=True):
        span = f't:number-rows-spanned="{3 if label == "a" else 1}"'
        lines.append(
            typed("percentage", share)
            + typed("float", code, shown[1])
            + typed("time", f"PT{took * 24:.0f}H00M00S")
            + typed("date", shown[3])
            + (typed("string", text=label, more=span) if label else "<t:covered-table-cell/>")
        )
    rows = "".join(f"<t:table-row>{line}</t:table-row>" for line in lines)
    rows += f'<t:table-row t:number-rows-repeated="1048571">{last_rows}</t:table-row>'
    spaces = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for prefix, name in {"o": "office", "t": "table", "x": "text"}.items()
    )
    body = (
        f'<o:body><o:spreadsheet><t:table t:name="data">{rows}</t:table></o:spreadsheet></o:body>'
    )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("content.xml", f"<o:document-content {spaces}>{body}</o:document-content>")
    return content.getvalue()


@pytest.fixture
def written(tmp_path):
    def written(table, added=None, marked=None):
        write_table(table, tmp_path / "out.xlsx", added, marked)
        return openpyxl.load_workbook(tmp_path / "out.xlsx").active

    return written


@pytest.mark.parametrize("make", [xlsx, xls, ods])
def test_cells_mean_what_their_formats_show(read, written, tmp_path, make):
    table = read(make())
    assert table.cells.rows() == SHOWN
    features = choose_features(table).features(table)
    assert features["share"].to_list() == [7, 20, 125.5, 0]
    assert features["took"].to_list() == [1.5, 0.25, 2, 0.5]
    assert table.typed()["took"][0] == timedelta(hours=36)
    assert table.typed()["postcode"].to_list() == ["08001", "28001", "00901", "08002"]
    written(table)
    assert open_table(tmp_path / "out.xlsx").cells.rows() == SHOWN


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (0.2, "0%", "20%"),
        (-0.2, "0.00%;[Red]-0.00%", "-20%"),
        (20, '0"%"', "20%"),
        (20, r"0\%", "20%"),
        (1234.567, '#,##0.00 "€"', "1234.567"),
        (1234, r"000\-000", "001-234"),
        (123456, "00000", "123456"),
        (1.5, "00", "1.5"),
        (1.5, "h:mm", "36:00:00"),
        (2, "hh:mm", "48:00:00"),
        (-0.0625, "[h]:mm", "-01:30:00"),
    ],
)
def test_number_formats(read, value, code, shown):
    assert read(xlsx(["x"], [[value]], [code], None), header=True).cells.item() == shown


def test_percentages_agree_between_text_and_workbooks(read):
    book, text = xlsx(["off"], [[0.05], [0.2]], ["0%"], None), "off\n5%\n20%\n"
    for train, new in (book, text), (text, book):
        schema = choose_features(read(train))
        assert schema.features(read(new, schema))["off"].to_list() == [5, 20]
    schema = choose_features(read("off\n0.1\n0.3\n"))
    assert schema.features(read(book, schema))["off"].to_list() == [0.05, 0.2]


def test_formatted_empty_cells_far_away_do_not_count(read):
    far = '<row r="1048576"><c r="XFD1048576" s="0"/></row>'
    assert len(read(workbook(data=sheet_data([["a", "b"], *[[1, 2]] * 7]) + far))) == 7


def test_a_value_far_away_is_refused_with_its_place(read):
    with pytest.raises(InputError, match="reach row 200,000 and column 702"):
        read(
            workbook(data=sheet_data([["a"], [1]]) + f'<row r="200000">{cell("ZZ200000", 1)}</row>')
        )


def test_an_xls_whose_sectors_form_a_loop_is_refused(read):
    def entry(name, kind, child, size):
        links = struct.pack("<HBBiii", 2 * len(name) + 2, kind, 0, -1, -1, child)
        start = struct.pack("<iii", 3 if kind == 5 else 0, size, 0)
        return name.encode("utf-16-le").ljust(64, b"\0") + links + bytes(36) + start

    header = xls()[:44] + struct.pack("<9i", 1, 1, 0, 4096, 2, 1, -2, 0, 0)
    sectors = struct.pack("<4i", -3, -2, -2, -2)
    folder = entry("Root Entry", 5, 1, 512) + entry("Workbook", 2, -1, 128) + bytes(256)
    loop = struct.pack("<2i", 1, 0)
    with pytest.raises(InputError, match="form a loop"):
        read(b"".join(part.ljust(512, b"\xff") for part in (header, sectors, folder, loop, b"")))


def test_cells_need_not_say_where_they_are(read):
    rows = (cell("", "x") + cell("", "y"), cell("", 1) + cell("", 2))
    book = workbook(data="".join(f"<row>{row}</row>" for row in rows).replace(' r=""', ""))
    assert read(book).cells.rows() == [("1", "2")]


def test_a_cell_repeated_past_the_limit_is_refused(read):
    with pytest.raises(InputError, match="limit of 250,000,000 cells"):
        read(ods('<t:table-cell t:number-columns-repeated="999"><x:p>a</x:p></t:table-cell>'))


def test_a_workbook_keeps_its_types_and_formats(read, written):
    sheet = written(read(xlsx()).take([2, 0]), {"p": [1234.56789, 1 / 3], "label": ["1", "0"]})
    assert [*sheet.values] == [
        (*HEADER, "p", "label"),
        (1.255, 901, timedelta(2), datetime(2024, 2, 2), "a", 1234.57, 1),
        (0.07, 8001, timedelta(1.5), datetime(2024, 1, 31), "a", 0.333333, 0),
    ]
    assert [cell.number_format for cell in sheet[2]][:5] == CODES
    assert sheet.freeze_panes == "A2"


def test_changed_cells_are_written_and_can_be_marked(read, written):
    table = read(xlsx())
    table = replace(
        table, cells=table.cells.with_columns(share=pl.Series(["7%", "50%", None, "0%"]))
    )
    cells = written(table, marked={"share": np.array([0, 1, 0, 0], bool)})["A"][1:]
    assert [cell.value for cell in cells] == [0.07, 0.5, None, 0]
    assert [cell.fill.fill_type for cell in cells] == [None, "solid", None, None]


def test_text_files_and_frames_get_types(read, written):
    text = (
        "n;code;off;w;day;at;id\n1,5;007;5%;2 kg;31/01/2024;18:30;12345678901234567\nn/a;1;;;;;1\n"
    )
    _, first, second = written(read(text)).values
    assert first == (1.5, "007", 0.05, 2, datetime(2024, 1, 31), time(18, 30), "12345678901234567")
    assert second[0] == "n/a"
    frame = {"s": ["1"], "b": [True], "x": [np.inf], "n": [2**60], "d": [date(1850, 1, 2)]}
    _, row = written(open_table(pl.DataFrame(frame))).values
    assert row == ("1", True, "inf", str(2**60), "1850-01-02")


def test_text_stays_text(written):
    texts = ["=1+1", "{=A1}", "+A1", "@x", "http://example.org", "<r><t>a</t></r>", "#N/A"]
    sheet = written(open_table(pl.DataFrame({"=x": texts})), {"=y": texts})
    assert [*sheet.values] == [("=x", "=y"), *zip(texts, texts, strict=True)]
    assert {(cell.data_type, cell.hyperlink) for row in sheet for cell in row} == {("s", None)}


def test_what_a_workbook_cannot_hold_is_refused(read, written, monkeypatch, tmp_path):
    with pytest.raises(InputError, match="32,767 characters"):
        written(open_table(pl.DataFrame({"x": ["a" * 32_768]})))
    monkeypatch.setattr(limits, "SHEET_ROWS", 4)
    with pytest.raises(InputError, match=r"holds 4 rows, and this table needs 5.*out_2\.csv"):
        written(read(xlsx()), {"p": [1, 2, 3, 4]})
    assert not (tmp_path / "out.xlsx").exists()
    assert open_table(tmp_path / "out_1.csv").cells.item() == "a" * 32_768
    assert open_table(tmp_path / "out_2.csv").numbers("p").to_list() == [1, 2, 3, 4]
