"""Tables that the page opens, files that it hands over, and the Python that it shows."""

import csv
import io
import tempfile

import numpy as np
import openpyxl
import pytest

from vecinos.cli.demo import PENGUINS
from vecinos.explore.questions import MOST_POINTS
from vecinos.selection.methods import METHODS

LABELS = ["=1+1", 'it\'s "b"\\\n', "'''); raise SystemExit #" + " long" * 30]
X = np.random.default_rng(0).normal(size=(45, 2)) + np.tile([[0, 0], [3, 0], [0, 3]], (15, 1))
POINTS = X, LABELS * 15


@pytest.fixture
def upload(client):
    def upload(content, name="año.csv"):
        return client.post("/api/columns", data=content, query_string={"name": name}).json

    return upload


def test_a_table_is_read_as_the_commands_read_it(upload):
    table = upload("Encuesta\nid;peso;talla;clase\n1;1,5;10;sí\n2;2,25;;no\n".encode("cp1252"))
    assert table["chosen"] == ["peso", "talla", "clase"]
    assert dict(table["numbers"]) == {"id": [1, 2], "peso": [1.5, 2.25], "talla": [10, None]}
    assert dict(table["labels"])["clase"] == ["sí", "no"]
    assert "from 'año.csv'" in table["notes"][0]


def test_the_penguins_start_from_their_bills(upload):
    assert upload(PENGUINS.read_bytes())["chosen"] == ["bill_length_mm", "bill_depth_mm", "class"]


def test_a_table_of_two_numbers_has_no_class(upload):
    assert upload(b"a,b\n1,2\n3,4\n5,7\n")["chosen"] == ["a", "b", None]


def test_a_long_table_is_sampled_from_end_to_end(upload):
    table = upload(b"a,b\n" + b"".join(b"%d,%d\n" % (at, -at) for at in range(10_000)))
    a, b = dict(table["numbers"]).values()
    assert (table["n_rows"], len(set(a)), b) == (10_000, MOST_POINTS, [-it for it in a])
    assert max(a) > 9900


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"PK\x03\x04 not a workbook", ""),
        (b"<html><table></table></html>", "HTML"),
        (b"a,class\n1,x\n2,y\n", "needs two columns of numbers"),
        (b"a,b\n1,1e200\n2,3\n", "beyond 1e+100"),
    ],
)
def test_a_bad_file_is_refused_by_its_own_name(upload, content, cause):
    refusal = upload(content)
    assert refusal["problem"] == "bad_file"
    assert refusal["detail"].startswith("'año.csv'")
    assert cause in refusal["detail"]
    assert tempfile.gettempdir() not in refusal["detail"]


def test_an_upload_past_the_limit_is_refused(upload):
    assert upload(bytes(20_000_001)) == {"problem": "large_file", "most": 20}


def test_the_points_come_back_whole_and_their_labels_stay_text(post):
    columns = ["x", "x", "=class"]
    text = post("download/points.csv", POINTS, columns=columns).text
    header, *rows = csv.reader(io.StringIO(text))
    assert header == ["x", "x_2", "'=class"]
    assert [[float(x), float(y)] for x, y, _ in rows] == X.tolist()
    assert [row[2] for row in rows[:3]] == ["'=1+1", *LABELS[1:]]

    sheet = openpyxl.load_workbook(io.BytesIO(post("download/points.xlsx", POINTS).data)).active
    assert [(cell.value, cell.data_type) for cell in sheet["C"][1:4]] == [
        (it, "s") for it in LABELS
    ]
    assert [cell.value for cell in sheet["A"][1:]] == pytest.approx(X[:, 0].tolist())


def test_an_empty_canvas_has_nothing_to_download(post):
    assert post("download/points.csv", ([], [])).json["problem"] == "no_points"


@pytest.mark.parametrize(("name", "key"), [("table", "neighbors"), ("totals", "totals")])
def test_a_downloaded_vote_is_the_one_shown(post, ask, name, key):
    question = POINTS, "knn", {"weights": "distance"}
    rows = csv.DictReader(io.StringIO(post(f"download/{name}.csv", *question, query=[1, 1]).text))
    shown = ask("vote", *question, query=[1, 1])[key]
    assert [float(row["weight"]) for row in rows] == [record["weight"] for record in shown]


def test_a_downloaded_trace_has_every_pass(post, ask):
    content = post("download/table.xlsx", POINTS, "hart").data
    header, *rows = openpyxl.load_workbook(io.BytesIO(content)).active.values
    assert len(rows) == len(X) * ask("selection", POINTS, "hart")["n_steps"]
    assert {"step", "neighbors", "kept"} <= {*header}


def printed_by(code):
    frames = []
    exec(code, {"print": frames.append})
    return frames


@pytest.mark.parametrize(
    ("method", "parameters"),
    [
        ("knn", {}),
        ("knn", {"n_neighbors": 4, "tie_break": "random", "random_state": 0, "metric": "cosine"}),
        ("knn", {"weights": "dudani", "feature_weights": [0.25, 1], "class_weight": "balanced"}),
        ("knn", {"rule": "mean_distance", "min_votes": 5, "reject_label": "¿'?"}),
        ("minimum_distance", {"prototype": "mean", "metric": "manhattan"}),
    ],
)
def test_the_python_gives_the_same_vote(ask, method, parameters):
    question = POINTS, method, parameters
    neighbors, totals = printed_by(ask("python", *question, query=[1.4, 1.3])["code"])
    shown = ask("vote", *question, query=[1.4, 1.3])
    assert (neighbors.to_dicts(), totals.to_dicts()) == (shown["neighbors"], shown["totals"])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", [*METHODS, "kmeans"])
def test_the_python_gives_the_same_step(ask, method):
    if method == "kmeans":
        path, parameters = "clustering", {"n_clusters": 3, "init": X[:7:3].tolist(), "tol": 0}
    else:
        is_random = hasattr(METHODS[method](), "random_state")
        path, parameters = "selection", {"random_state": 0} if is_random else {}
    [table] = printed_by(ask("python", POINTS, method, parameters, step=2)["code"])
    assert table.drop("step").to_dicts() == ask(path, POINTS, method, parameters, step=2)["table"]
