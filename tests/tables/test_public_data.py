"""Real files, as their authors saved them and as others would save them again."""

import csv
import gzip
import io

import pytest

from tests.tables.workbooks import workbook
from vecinos.tables import choose_features, open_table

# File: rows, columns, the positions of those left out, gaps among the features, and one cell
# of the last row with its position.
WILD = {
    "AirQualityUCI.csv": (9357, 15, [], 16701, (15, 0.5028)),
    "Gastos_Prestaciones_2014_csv.csv": (624, 11, [], 0, (7, 2178.09)),
    "areaverde_por_habitante.csv": (47, 6, [1], 6, (2, 1334916.19)),
    "breast-cancer-wisconsin.data": (699, 11, [1], 16, (8, 10)),
    "cleveland.dat": (303, 14, [], 6, (10, 0.2)),
    "cpu.with.vendor.arff": (209, 8, [], 0, (1, "wang")),
    "crx-r-export.data": (689, 17, [1], 67, (3, 35)),
    "dee.dat": (365, 7, [], 0, (7, 1.43698)),
    "ecoli.data": (336, 9, [1], 0, (8, 0.52)),
    "ejemplo_coma_decimal.csv": (3, 8, [1, 2, 5], 0, (8, 3159.77070307)),
    "estaciones.csv": (81, 8, [1, 5], 0, (8, "Dirección de Meteorología e Hidrología (DMN-DINAC)")),
    "glass.data": (214, 11, [1], 0, (2, 1.51711)),
    "horse-colic.data": (300, 28, [], 1605, (25, "06112")),
    "pobreza_comunal.csv": (345, 8, [1, 3], 0, (5, 2437.47808885268)),
    "pobreza_comunal.xlsx": (345, 10, [1, 3], 0, (2, "Ñuble")),
    "segmentation.data": (205, 20, [], 0, (1, "GRASS")),
    "seeds_dataset.txt": (210, 8, [], 0, (1, 12.3)),
    "iris.tab": (150, 5, [], 0, (1, 5.9)),
    "vote.arff": (435, 17, [], 392, (17, "republican")),
    "weather.numeric.arff": (14, 5, [], 0, (3, 91)),
}


@pytest.mark.parametrize("name", WILD)
def test_wild_files(data_dir, name):
    rows, columns, left_out, gaps, (position, value) = WILD[name]
    table = open_table(data_dir / "wild" / name)
    features = choose_features(table).features(table)
    assert table.cells.shape == (rows, columns)
    assert [n for n in table.names if n not in features] == [table.find(at) for at in left_out]
    assert sum(features.null_count().row(0)) == gaps
    assert features[table.find(position)][-1] == value


def test_ten_thousand_columns(data_dir):
    table = open_table(data_dir / "faces-orl.csv.gz")
    assert table.cells.shape == (400, 10_305)
    pixels = [name for name in table.names if name != "class"]
    schema = choose_features(table, target="class", ignore={*pixels} - {*pixels[::100]})
    assert (schema.names, schema.categorical) == (pixels[::100], [])


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def spanish(cell):
    return f"{float(cell):,.1f}".translate({44: ".", 46: ","}) if cell[:1].isdigit() else cell


def stored(cell):
    return float(cell) if cell[:1].isdigit() else cell or None


RESAVED = {
    "semicolons": lambda rows: saved([map(spanish, row) for row in rows], delimiter=";"),
    "quoted decimal commas": lambda rows: saved([[c.replace(".", ",") for c in r] for r in rows]),
    "Excel's Unicode text": lambda rows: saved(rows, delimiter="\t").encode("utf-16"),
    "Excel's hint": lambda rows: "sep=;\r\n" + saved(rows, delimiter=";"),
    "old Mac": lambda rows: saved(rows, lineterminator="\r"),
    "aligned": lambda rows: "\n".join("".join(f"{c or '?':>20}" for c in row) for row in rows),
    "padded": lambda rows: "\n".join(", ".join(row) for row in rows),
    "padded quotes": lambda rows: "\n".join(" , ".join(f'"{c}"' for c in row) for row in rows),
    "gzip": lambda rows: gzip.compress(saved(rows).encode()),
    "pandas index": lambda rows: saved([at - 1 if at else "", *r] for at, r in enumerate(rows)),
    "report": lambda rows: saved(
        [
            ["Penguins"],
            ["Made", "2024-01-31"],
            [],
            *rows[:9],
            [""] * 8,
            *rows[9:],
            [],
            ["* 3 years"],
        ]
    ),
    "margins": lambda rows: saved([[""] * 10, *(["", *row, ""] for row in rows), [""] * 10]),
    "xlsx": lambda rows: workbook(data=[list(map(stored, row)) for row in rows]),
}


@pytest.mark.parametrize("form", RESAVED)
def test_penguins_saved_again(data_dir, read, form):
    header, *rows = csv.reader((data_dir / "penguins.csv").read_text().splitlines())
    table = read(RESAVED[form]([header, *rows]))
    features = choose_features(table).features(table)
    assert features.columns == header
    assert features.rows() == [tuple(map(stored, row)) for row in rows]
