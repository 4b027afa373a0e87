"""The course in examples/ runs, and its figures and numbers show what its text says."""

import json
from pathlib import Path

import matplotlib
import polars as pl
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
    assert [*filter(None, answers)] == ["CBB", "BAA", "AB", "BAA", "BCB", "AB", "B"]
    good, bad = (names[start].fit(names["puntos"]) for start in ("buen_inicio", "mal_inicio"))
    assert bad.inertia_ > 2 * good.inertia_
    assert len(names["cadena"].sample_indices_) < len(names["solo_hart"].sample_indices_)
    assert names["grupos"].best == 4
    plain, learned = names["aciertos"].values()
    assert abs(plain[0] - learned[0]) < 1
    assert learned[-1] > max(learned[0] - 2, plain[-1] + 5)
    # The worked exercises have the answers that their text gives.
    assert names["voto"].totals()["weight"].round(3).to_list() == [1.035, 4]
    assert names["con_rechazo"]["reason"].to_list() == ["min_votes"] * 2
    changes = names["pasadas"].filter(pl.col("action") != "").select("step", "row", "action")
    assert changes.rows() == [(1, 3, "dropped"), (2, 0, "added"), (2, 4, "added")]
    centres = names["iteraciones"].filter(row=7).select("center_x1", "center_x2")
    assert centres.rows() == [(2, 1), (pytest.approx(29 / 6), 3), (6, 3.75)]
