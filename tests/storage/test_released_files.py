"""Files of every format version still open, and answer as their models did when they were saved."""

import json

import pytest

import vecinos
from tests.storage.examples import EXAMPLES, corrected, interview
from tests.storage.fixtures import COMMANDS, FOLDER, ON_TABLES, ask, run, saved, write_tables


def roughly(value):
    """Logarithms and matrix products may differ in the last bit from one machine to the next."""
    if isinstance(value, dict):
        return {key: roughly(item) for key, item in value.items()}
    if isinstance(value, list):
        return [roughly(item) for item in value]
    return pytest.approx(value, rel=1e-9) if isinstance(value, float) else value


def stored_answers(path):
    return json.loads(path.with_suffix(".json").read_text())


def each_file_of(names):
    return pytest.mark.parametrize("path", saved(names), ids=lambda p: str(p.relative_to(FOLDER)))


@each_file_of(EXAMPLES)
def test_an_estimator(path):
    kind, expected = path.stem, stored_answers(path)
    if path.parent.name == "version1":
        expected = corrected(kind, expected)
    assert interview(vecinos.load(path), EXAMPLES[kind][1]) == roughly(expected)


@each_file_of(COMMANDS)
def test_a_file_of_the_command_line(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tables()
    answers, released = run(COMMANDS[path.stem][1], path), stored_answers(path)
    assert {key: answers[key] for key in released} == roughly(released)  # it may have more keys
    vecinos.save(vecinos.load(path), "again")
    assert run(COMMANDS[path.stem][1], "again") == answers


@each_file_of(ON_TABLES)
def test_an_estimator_on_tables(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tables()
    assert ask(path) == roughly(stored_answers(path)) != []


def test_every_kind_has_a_file():
    names = {*EXAMPLES, *COMMANDS, *ON_TABLES}
    assert {path.stem for path in saved(names)} == names


def test_short_years_stay_in_the_century_of_their_release():
    model = vecinos.load(FOLDER / "version1/0.2.0/short-years.vecinos")
    assert model.predict({"day": ["13/1/54", "13/1/86"]}).tolist() == [4.5, 36.5]


@pytest.mark.parametrize("name", ["index-of-units", "changed-index-of-units"])
def test_a_released_index_reads_new_rows_as_it_read_its_own(name, tmp_path):
    (new := tmp_path / "new.csv").write_text("id;price;mass;section\nnew;2.200;3 kg;1,1\n")
    vecinos.save(
        vecinos.load(FOLDER / f"version1/0.2.0/{name}.vecinos").upsert(new), tmp_path / "m"
    )
    found = vecinos.load(tmp_path / "m").like("r0", where={"section": 1.1}).sort("id")
    assert found.select("id", "price", "mass").rows() == [("new", 2200, 3), ("r5", 6200.5, 5.5)]
