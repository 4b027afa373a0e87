"""Record a release, so that every later one is tested against it.

    python -m tests.release.freeze NAME

Users have programs and pickles like these, so a release's folder is never changed: if a test of it
fails, mend the code.
"""

import json
import sys
from pathlib import Path

import joblib

from tests.release import pickles, surface
from tests.storage.examples import interview, numbers, plain

RELEASES = Path(__file__).with_name("frozen")


def ask(model, name):
    """All that a user can ask of a pickled example. It changes the model."""
    if data := pickles.PICKLES[name][1]:
        return interview(model, data)
    if name == "unfitted":
        model.fit(*numbers())
    queries = numbers(6, 100)[0]
    return plain([model.predict(queries), model.predict_proba(queries)])


def freeze(folder):
    (folder / "pickles").mkdir(parents=True)
    replies = {}
    for name in pickles.PICKLES:
        model = pickles.make(name)
        joblib.dump(model, folder / "pickles" / f"{name}.joblib")
        replies[name] = ask(model, name)
    for name, content in {
        "answers": replies,
        "options": surface.command_options(),
        "json_keys": surface.json_keys(),
    }.items():
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
        (folder / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    freeze(RELEASES / sys.argv[1])
