"""Choosing features, and reading new data against them."""

import io
import json
import uuid

import numpy as np
import polars as pl
import pytest

from vecinos.tables import Schema, choose_features

ROWS = 60
RNG = np.random.default_rng(0)
SHUFFLED = RNG.permutation(ROWS) + 1


def table_with(name, cells):
    others = {"size": RNG.normal(size=ROWS), "class": ["a", "b"] * (ROWS // 2)}
    return (
        pl.DataFrame({name or "_": cells, **others})
        .write_csv(include_header=name is not None)
        .removeprefix("_")
    )


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("n", range(1, ROWS + 1)),
        ("", SHUFFLED * 7),
        (None, SHUFFLED),
        ("PassengerId", SHUFFLED * 1000),
        ("id_estacion", SHUFFLED * 1000),
        ("id", [*map(str, SHUFFLED[1:]), "12b"]),
        ("key", [str(uuid.UUID(int=int(n))) for n in SHUFFLED]),
        ("who", [f"person {n}" for n in SHUFFLED]),
        ("remark", [f"it was seen on day {n}" for n in SHUFFLED]),
        ("blank", [None] * ROWS),
        ("Teléfono", 600_000_000 + SHUFFLED * 1013),
        ("phone_number", [f"+34 600 123 4{n % 20:02}" for n in SHUFFLED]),
        ("filled", ["size", None, "size, class"] * (ROWS // 3)),
    ],
)
def test_what_only_names_a_row_is_left_out_unless_kept(read, notes, name, cells):
    table = read(table_with(name, cells))
    first, size, target = table.names
    assert choose_features(table, target=target).names == [size]
    assert f"{first!r} is left out" in notes[-1]
    if name != "id":
        assert choose_features(table, target=target, keep=[first]).names == [first, size]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("year", range(1960, 1960 + ROWS)),
        (None, range(1960, 1960 + ROWS)),
        ("income", SHUFFLED * 1013),
        (None, SHUFFLED * 10_013),
        (None, np.sort(SHUFFLED) * 10_013),
        ("dose", range(0, 5 * ROWS, 5)),
        ("ACID", SHUFFLED),
        ("phone bill", SHUFFLED * 1_000_003),
        ("telephone", SHUFFLED % 2),
        ("filled", ["half", "fully"] * (ROWS // 2)),
        ("lines_of_code", SHUFFLED),
        ("body_mass_index", SHUFFLED),
        ("COD", SHUFFLED * 13),
        ("pipe ID", SHUFFLED / 8),
        ("day", [f"2024-{1 + n // 28:02}-{1 + n % 28:02}" for n in range(ROWS)]),
        ("town", [f"town {n % 12}" for n in SHUFFLED]),
    ],
)
def test_measurements_are_never_left_out(read, name, cells):
    table = read(table_with(name, cells))
    assert choose_features(table, target=table.names[-1]).names == table.names[:2]


@pytest.mark.parametrize(("rows_of_each", "is_feature"), [(2, False), (3, False), (5, True)])
def test_names_that_repeat_a_little_are_no_categories(read, rows_of_each, is_feature):
    table = read("Nombre,x\n" + "".join(f"Ana {n},{n / 2}\n" for n in range(40)) * rows_of_each)
    assert ("Nombre" in choose_features(table).names) == is_feature


def test_the_only_feature_may_count_up(read):
    table = read("x,y\n" + "".join(f"{n},{n * n}\n" for n in range(20)))
    assert choose_features(table, target="y").names == ["x"]


def test_a_fault_in_an_ignored_column_is_harmless(read):
    table = read("x,z,y\n1,1,a\n2,oops,b\n4,3,a\n")
    assert choose_features(table, target="y", ignore=["z"]).names == ["x"]
    with pytest.raises(ValueError, match="'oops'"):
        choose_features(table, target="y")


def test_no_features_is_an_error(read):
    with pytest.raises(ValueError, match="no column to use as a feature; column 'id'"):
        choose_features(read("id,y\n1,a\n2,b\n"), target="y")


@pytest.fixture
def schema(read):
    text = "id,colour,size,code,class\n1,red,1.5,01,a\n2,green,2.5,A3,b\n3,blue,3.5,B,a\n"
    schema = choose_features(read(text), target="class")
    return Schema.from_json(json.loads(json.dumps(schema.to_json(), sort_keys=True)))


@pytest.mark.parametrize(
    ("text", "rows", "target"),
    [
        ("code,size,colour\n01,2,blue\n", [("blue", 2, "01")], None),
        ("CLASS;Code;more;Size;Colour\na;B;x;2,5;purple\n", [("purple", 2.5, "B")], "CLASS"),
        ("colour,size,code,class\nblue,2,B,?\n", [("blue", 2, "B")], None),
        ("colour,size,code\n?,?,?\nred,,\n", [(None, None, None), ("red", None, None)], None),
        (
            "colour,size,code\nred,1,B\n,,\nred,2,B\n",
            [("red", 1, "B"), (None,) * 3, ("red", 2, "B")],
            None,
        ),
        ("colour,size,code\nred,1,B\n\nred,2,B\n\n", [("red", 1, "B"), ("red", 2, "B")], None),
        ("colour,size,code\nred,1,B\n,,\n", [("red", 1, "B"), (None,) * 3], None),
        ("9,blue,2,01,a\n", [("blue", 2, "01")], "column_5"),
        ("9,blue,2,01\n", [("blue", 2, "01")], None),
        ("blue,2,01\n", [("blue", 2, "01")], None),
        ("blue,2,B\nred,3,01\n", [("blue", 2, "B"), ("red", 3, "01")], None),
        ("blue,2,\n", [("blue", 2, None)], None),
    ],
)
def test_new_data_reads_as_in_training(read, schema, text, rows, target):
    table = read(text, schema=schema)
    features = schema.features(table)
    assert features.schema == {"colour": pl.String, "size": pl.Float64, "code": pl.String}
    assert features.rows() == rows
    assert schema.find_target(table) == target


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("colour,code\nred,B\n", "lacks 1 column of the training table: 'size'"),
        ("colour,size,code\nred,big,B\n", "line 2, column 'size': 'big' is not a number"),
        ("colour,size,code\nred,3 kg,B\n", "'3 kg' is not a number"),
        ("1,2\n", "has 2 columns.* needs 3 or 4 or 5"),
    ],
)
def test_new_data_that_does_not_match(read, schema, text, message):
    with pytest.raises(ValueError, match=message):
        schema.features(read(text, schema=schema))


def test_training_decides_what_one_row_cannot(read):
    table = read("day;x;w;y\n31/01/2024;1500,5;2 kg;a\n01/02/2024;-9;3 kg;b\n", missing=["-9"])
    schema = choose_features(table, target="y")
    new = read("day;x;w\n01/02/2024;1.234;-9\n", schema=schema)
    assert schema.features(new).rows() == [(schema.features(table)["day"][1], 1234, None)]
    with pytest.raises(ValueError, match="'900 g' is not a number in kg"):
        schema.features(read("day;x;w\n01/02/2024;1;900 g\n", schema=schema))


def test_a_table_with_no_header_matches_new_data_by_position(read):
    schema = choose_features(read("1,5,a\n3,2,b\n"), target="column_3")
    for text in ("7,8\n", "p,q\n7,8\n", "column_2,column_1\n8,7\n"):
        assert schema.features(read(text, schema=schema)).rows() == [(7, 8)]


def test_booleans_match_across_programs(read):
    schema = choose_features(read("x,y\nTRUE,a\nFALSE,b\n"), target="y")
    assert schema.features(read("x\nTrue\nfalse\n", schema=schema))["x"].to_list() == [
        "true",
        "false",
    ]


@pytest.mark.parametrize(
    "damage",
    [{"features": []}, {"features": [{"name": "size", "kind": "x"}]}, {"columns": 3}, {"more": 1}],
)
def test_a_damaged_schema_is_refused(schema, damage):
    with pytest.raises(ValueError, match="damaged"):
        Schema.from_json(schema.to_json() | damage)


def test_a_stored_number_is_not_taken_for_a_date(read):
    schema = choose_features(read("day,y\n2024-01-31,a\n"), target="y")
    content = io.BytesIO()
    pl.DataFrame({"day": [45322]}).write_parquet(content)
    with pytest.raises(ValueError, match="'45322' is not a date"):
        schema.features(read(content.getvalue(), schema=schema))


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        ([1.5, -200, 0, -200, 7, -200], -200),
        ([31, 999, 47, 999, 999, 62], 999),
        ([-200, -200, -200, -3, 8, 1], -200),
        ([-200, -200, -200, -130, 8, 1], None),
        ([99, 99, 99, 64, 20, 1], None),
        ([-1, -1, -1, 1, 1, 1], None),
    ],
)
def test_a_code_for_missing_values_is_missing_unless_the_column_is_kept(read, cells, code):
    table = read("x\n" + "\n".join(map(str, cells)))
    expected = [None if cell == code else cell for cell in cells]
    assert choose_features(table).features(table)["x"].to_list() == expected
    assert choose_features(table, keep=["x"]).features(table)["x"].to_list() == cells
