"""The course in examples/ runs, and its figures and numbers show what its text says."""

import json
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

NOTEBOOK = Path(__file__).resolve().parents[1] / "examples" / "curso.ipynb"


@pytest.mark.filterwarnings("ignore:Animation was deleted")  # only a notebook shows it
def test_the_course_runs_in_order():
    cells = json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]
    matplotlib.use("agg")
    pyplot.close("all")  # those of earlier tests
    names, answers = {}, []
    with matplotlib.rc_context():
        for cell in (cell for cell in cells if cell["cell_type"] == "code"):
            assert not cell["outputs"]
            exec(compile("".join(cell["source"]), cell["id"], "exec"), names)
            titles = [
                ax.get_title("left") for n in pyplot.get_fignums() for ax in pyplot.figure(n).axes
            ]
            answers += ["".join(title[-1] for title in titles if "→" in title)]
            pyplot.close("all")
    # Each comparison of k, of ties, of weights and of rules gives the answers that its text needs.
    assert [*filter(None, answers)] == ["CBB", "BAA", "AB", "BAA", "BCB", "AB"]
    good, bad = (names[start].fit(names["puntos"]) for start in ("buen_inicio", "mal_inicio"))
    assert bad.inertia_ > 2 * good.inertia_
    assert len(names["cadena"].sample_indices_) < len(names["solo_hart"].sample_indices_)
    assert names["grupos"].best == 4
