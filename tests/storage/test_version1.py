"""Files of format version 1 still open, and answer as their models did when they were saved."""

import json

import pytest

import vecinos
from tests.storage.examples import EXAMPLES, corrected, interview
from tests.storage.fixtures import (
    COMMANDS,
    ON_TABLES,
    answers_file,
    ask,
    model_file,
    run,
    write_tables,
)


def roughly(value):
    """Logarithms and matrix products may differ in the last bit from one machine to the next."""
    if isinstance(value, dict):
        return {key: roughly(item) for key, item in value.items()}
    if isinstance(value, list):
        return [roughly(item) for item in value]
    return pytest.approx(value, rel=1e-9) if isinstance(value, float) else value


def stored_answers(name):
    return roughly(json.loads(answers_file(name).read_text()))


@pytest.mark.parametrize("kind", EXAMPLES)
def test_an_estimator(kind):
    expected = roughly(corrected(kind, json.loads(answers_file(kind).read_text())))
    assert interview(vecinos.load(model_file(kind)), EXAMPLES[kind][1]) == expected


@pytest.mark.parametrize("name", COMMANDS)
def test_a_file_of_the_command_line(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tables()
    answers, released = run(COMMANDS[name][1], name), stored_answers(name)
    assert {key: answers[key] for key in released} == released  # later releases may add keys


@pytest.mark.parametrize("name", ON_TABLES)
def test_an_estimator_on_tables(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tables()
    assert ask(name) == stored_answers(name) != []
