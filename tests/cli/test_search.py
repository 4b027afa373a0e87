import io
import sys
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

import vecinos
from benchmarks.made_up_files import mail, pdf
from tests.storage.damage import overwrite_fields

QUESTIONS = [
    ("F1", "¿Cómo cambio mi contraseña?", "cuenta"),
    ("F2", "He perdido la tarjeta de crédito", "tarjeta"),
    ("F3", "¿Qué comisión tiene una transferencia?", "precios"),
    ("F4", "Mi tarjeta no funciona en el cajero", "tarjeta"),
]
TEXTS = [text for _, text, _ in QUESTIONS]


@pytest.fixture(autouse=True)
def _faq(shell):
    shell.write("faq.csv", "id,pregunta,tema", QUESTIONS)


@pytest.fixture
def notes(shell):
    files = {
        "año.txt": "El niño pidió una canción de cumpleaños".encode("cp1252"),
        "deep/tax.MD": "The tax return\nis due in June".encode("utf-16"),
        "deep/vat.txt": b"Value added tax",
        "empty.txt": b"",
        "photo.png": b"\x89PNG tax",
        ".git/tax.txt": b"tax",
    }
    for name, content in files.items():
        Path("notes", name).parent.mkdir(parents=True, exist_ok=True)
        Path("notes", name).write_bytes(content)


def rows(facts):
    return [[match["row"] for match in result["matches"]] for result in facts["results"]]


def test_a_query_gives_the_library_s_answer_with_the_row_s_cells(shell):
    facts = shell.json("search faq.csv --query 'TARJETA perdida' -k 2")
    ids, scores = vecinos.TextIndex().fit(TEXTS).search("TARJETA perdida", 2)
    matches = facts["results"][0]["matches"]
    assert (facts["rows"], facts["features"], rows(facts)) == (4, ["pregunta"], [[2, 4]])
    assert [(m["row"] - 1, m["score"]) for m in matches] == list(zip(ids, scores, strict=True))
    assert tuple(matches[0]["cells"].values()) == QUESTIONS[1]


def test_like_leaves_the_row_out(shell):
    assert rows(shell.json("search faq.csv --like 2 -k 1")) == [[4]]
    assert rows(shell.json("search faq.csv --like F4 -k 1")) == [[2]]


def test_repeated_questions_are_all_answered(shell):
    assert rows(shell.json("search faq.csv -q cajero -q comision -k 1")) == [[4], [3]]
    assert rows(shell.json("search faq.csv --like 2 --like F4 -k 1")) == [[4], [2]]
    found = shell.table("search penguins.csv --features 2,3 -q 39.1,18.7 -q '39,5;17,4' -k 1")
    assert [(row["query"], row["row"]) for row in found] == [("39.1,18.7", "1"), ("39,5;17,4", "2")]


def test_a_number_may_be_an_id_or_a_row(shell):
    texts = "red apple", "blue sky", "red apples", "blue skies"
    shell.write("ids.csv", "id,text", zip([3, 1, 40, 2], texts, strict=True))
    command = "search ids.csv --text text -k 1"
    shell.ok(f"{command} --save index")
    assert rows(shell.json(f"{command} --like 40")) == [[1]]
    assert "give 'row 3' for the one, or --id id" in shell.refusal(f"{command} --like 3")
    assert rows(shell.json(f"{command} --like 'row 3'")) == [[1]]
    for settled in f"{command} --id id", "search index -k 1 --id id":
        assert rows(shell.json(f"{settled} --like 3")) == [[3]]
        assert "no row has '4' in 'id'" in shell.refusal(f"{settled} --like 4")


@pytest.mark.usefixtures("notes")
@pytest.mark.parametrize(
    ("command", "note"),
    [
        ("faq.csv --text 2 --like 1 --no-scale", "--no-scale has no effect"),
        ("faq.csv --save index -o out.csv", "-o has no effect"),
        ("notes --like año.txt --delimiter ,", "--delimiter does not apply"),
    ],
)
def test_options_without_effect_get_notes(shell, command, note):
    assert f"note: {note}" in shell.ok(f"search {command}").err


def test_what_shares_nothing_is_no_match(shell):
    assert shell.ok("search faq.csv --query xyzxyz").out == "Nothing is like 'xyzxyz'\n"
    assert shell.table("search faq.csv --query xyzxyz") == []


def test_queries_from_lines_a_table_or_a_pipe(shell, monkeypatch):
    lines = "la comision, por favor\r\n\r\ncambiar la contrasena\r\n"
    Path("q.txt").write_text(lines, newline="")
    shell.write("q.csv", "n,Pregunta", enumerate(filter(None, lines.splitlines())))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
    for source in "q.txt", "q.csv", "-":
        found = shell.table(f"search faq.csv --queries {source} -k 1")
        assert [(row["query"], row["id"]) for row in found] == [
            ("la comision, por favor", "F3"),
            ("cambiar la contrasena", "F1"),
        ]


def test_a_text_file_has_a_document_on_each_line(shell):
    Path("faq.txt").write_text("\n\n".join(TEXTS), encoding="utf-8")
    assert rows(shell.json("search faq.txt --query contraseña -k 1")) == [[1]]
    assert rows(shell.json("search faq.txt --like 3 -k 1")) == [[7]]


@pytest.mark.usefixtures("notes")
def test_a_folder_in_any_encoding(shell):
    facts = shell.json("search notes --query 'cancion del nino' -k 1")
    assert facts["rows"] == 4
    cells = facts["results"][0]["matches"][0]["cells"]
    assert (cells["file"], cells["text"]) == ("año.txt", "El niño pidió una canción de cumpleaños")
    for name in "deep/vat.txt", "notes/deep/vat.txt":
        assert shell.table(f"search notes --like {name} -k 1")[0]["file"] == "deep/tax.MD"
    assert "overwrite" in shell.refusal("search notes --query tax -o notes/deep/vat.txt")
    assert "overwrite" in shell.refusal("search notes --save notes/deep/vat.txt")


@pytest.mark.usefixtures("notes")
@pytest.mark.parametrize("source", ["notes", "index --sync notes"])
@pytest.mark.parametrize("option", ["-o", "--save"])
def test_a_folders_document_is_no_output(shell, source, option):
    document = Path("notes/deep/vat.txt")
    content, command = document.read_bytes(), f"search {source} -q tax {option}"
    status, _, err = shell.run(f"{command} notes/../{document}")
    assert (status, "would overwrite" in err, "documents" in err) == (2, True, False)
    assert not Path("index").exists()
    Path("link.txt").hardlink_to(document)
    assert "would overwrite" in shell.refusal(f"{command} link.txt")
    assert document.read_bytes() == content


@pytest.mark.usefixtures("notes")
def test_sync_makes_an_index_and_keeps_it_up_to_date(shell):
    assert shell.json("search index --sync notes")["rows"] == 4
    Path("notes/año.txt").unlink()
    Path("notes/a.eml").write_bytes(
        mail("=SUM(A1) \x1b[31m", {"b.pdf": pdf("Cover", "Late fees")}, subject="=1+1")
    )
    assert "1 new, 0 changed and 1 gone" in shell.ok("search index --sync notes").err
    shown = shell.ok("search index -q 'late fees' -q sum -k 1").out
    assert "a.eml · 2024-03-05 · sales@example.com · =1+1 · b.pdf · page 2\n    Late fees" in shown
    assert "\x1b" not in shown
    shell.ok("search index -q sum -k 1 -o found.xlsx")
    cells = [cell for row in openpyxl.load_workbook("found.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells if str(cell.value).startswith("=")} == {"s"}

    saved = Path("index").read_bytes()
    assert "needs a folder" in shell.refusal("search index --sync nowhere")
    assert "cannot change" in shell.refusal("search index --sync notes --model default")
    assert "is none" in shell.refusal("search notes/a.eml --sync notes --save other")
    assert Path("index").read_bytes() == saved


@pytest.mark.usefixtures("notes")
def test_a_sync_that_empties_the_index_saves_it_before_refusing_the_question(shell):
    shell.ok("search index --sync notes")
    Path("emptied").mkdir()
    assert "holds an empty index" in shell.refusal("search index --sync emptied -q tax")
    assert vecinos.load("index").ids_ == []
    assert b"vat.txt" not in Path("index").read_bytes()
    assert rows(shell.json("search index --sync notes -q added -k 1")) == [[3]]


def test_rows_of_numbers_are_standardised_and_their_label_is_only_shown(shell, blobs):
    X, y, new, _ = blobs
    distances = np.linalg.norm((new[:, None] - X) / X.std(axis=0), axis=2)
    nearest = distances.argsort(axis=1)[:, :3]
    facts = shell.json("search train.csv --queries new.csv -k 3")
    assert rows(facts) == (nearest + 1).tolist()
    first = facts["results"][0]["matches"][0]
    assert first["distance"] == pytest.approx(distances[0].min())
    assert first["cells"]["class"] == y[nearest[0, 0]]
    values = [*map(str, new[0].tolist())]
    for typed in ",".join(values), " ".join(values), ";".join(values).replace(".", ","):
        assert rows(shell.json(f"search train.csv --query='{typed}' -k 3")) == rows(facts)[:1]


def test_an_array_with_copies_of_a_row(shell):
    np.save("x.npy", np.array([[1.5, 0], [1.5, 0], [1.5, 0], [9, 1], [0, 2]]))
    assert rows(shell.json("search x.npy --like 3 -k 1")) == [[1]]
    assert rows(shell.json("search x.npy --like 2 -k 9 --metric cosine --no-scale")) == [
        [1, 3, 4, 5]
    ]


def test_names_are_searched_for_words_and_rows_for_numbers(shell):
    shell.write("towns.csv", "name,x", [("Soria", 1.5), ("Lugo", 7.5), ("Coria", 9.5)])
    assert rows(shell.json("search towns.csv --query LUGO -k 1")) == [[2]]
    assert rows(shell.json("search towns.csv --query 9 -k 1")) == [[3]]
    assert rows(shell.json("search towns.csv --like 1 -k 1")) == [[2]]
    assert rows(shell.json("search towns.csv --like 1 -k 1 --text name")) == [[3]]


@pytest.mark.usefixtures("notes", "blobs")
@pytest.mark.parametrize(
    ("source", "options", "questions"),
    [
        ("faq.csv", "", ["--query tarjeta", "--like F2"]),
        ("notes", "", ["--query tax", "--like deep/vat.txt"]),
        ("train.csv", "--metric manhattan", ["--queries new.csv", "--query 1,5000,1", "--like 7"]),
        ("penguins.csv", "--keep island", ["--like 4"]),
    ],
)
def test_a_saved_index_answers_alike_without_its_source(shell, source, options, questions):
    fresh = [shell.json(f"search {source} {options} {question}") for question in questions]
    shell.ok(f"search {source} {options} --save index")
    Path(source).rename("gone")
    assert [shell.json(f"search index {question}") for question in questions] == fresh
    assert all(rows(facts)[0] for facts in fresh)
    assert "--no-scale cannot change it" in shell.refusal("search index --like 1 --no-scale")
    assert "predicts nothing" in shell.refusal("predict index new.csv")


@pytest.mark.parametrize(
    "damage",
    [
        {"dialect": {"newline": 1}},
        {"dialect": {"delimiter": {}}},
        {"cells": [["id", ["F1", None, "F3", "F4"]]]},
        {"cells": [["id", ["F1"]]]},
    ],
)
def test_a_damaged_description_is_refused(shell, damage):
    shell.ok("search faq.csv --save index")
    overwrite_fields("index", damage)
    assert "damaged" in shell.refusal("search index --like 1")


def test_files_saved_from_python(shell):
    vecinos.save(vecinos.TextIndex().fit(TEXTS), "index")
    assert rows(shell.json("search index --query comision -k 1")) == [[3]]
    assert shell.table("search index --like 2 -k 1")[0]["row"] == "4"
    vecinos.save(vecinos.ItemRecommender().fit([1], [1]), "other")
    assert "ItemRecommender" in shell.refusal("search other --like 1")
    Path("cut").write_bytes(Path("index").read_bytes()[:99])
    assert "damaged" in shell.refusal("search cut --like 1")


def test_text_stays_text(shell):
    pl.DataFrame({"score": ["=SUM(A1) [red]gato\x1b[2J y perro"]}).write_parquet("odd.parquet")
    assert "[red]gato\\x1b[2J" in shell.ok("search odd.parquet --query gato").out
    assert shell.table("search odd.parquet --query gato")[0]["score_2"].startswith("'=SUM")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("faq.csv", "give one of"),
        ("faq.csv --query a --like 1", "give one of"),
        ("faq.csv --query ' '", "--query is empty"),
        ("faq.csv --like 0", "from 1 to 4"),
        ("faq.csv --like 1 --id tema", "--id names 'tema', which has 'tarjeta' more than once"),
        ("faq.csv --like tarjeta", "2 rows have 'tarjeta'"),
        ("faq.csv --like 1 --text pregunat", "did you mean 'pregunta'"),
        ("faq.csv --like 1 --text 2 --metric manhattan", "--metric does not apply"),
        ("penguins.csv --query 1,2", "has 2 values, but needs one for each of"),
        ("penguins.csv --like 1 --model default", "no column of text"),
        (". --like 1", "no readable documents"),
    ],
)
def test_refusals(shell, command, cause):
    assert cause in shell.refusal(f"search {command}")
