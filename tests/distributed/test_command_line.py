"""--scheduler on folders of Parquet files, against the same command on one file."""

from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from tests.cli.conftest import Shell
from tests.distributed.data import noisy_labels, tied_rows
from vecinos import KMeans, TableModel, evaluate
from vecinos.workflow.tasks import on_dask

X = tied_rows(values=6)
TIED = pl.DataFrame(X, list("xyz")).with_columns(kind=noisy_labels(X))
SCORES = "rows features scored accuracy baseline classes support precision recall confusion"


def blobs():
    rng = np.random.default_rng(0)
    kinds = np.sort(rng.integers(3, size=300))
    rows = (np.eye(3)[kinds] * 20 + rng.normal(size=(300, 3))) * [1, 1000, 0.01] + [0, 1e9, 1]
    return pl.DataFrame(rows, list("xyz")).with_columns(flat=0.1, kind=kinds)


def write(name, frame):
    """As one file, and as a folder of ragged ones whose names do not sort as text."""
    frame.write_parquet(f"{name}.parquet")
    Path(name).mkdir()
    Path(name, "_SUCCESS").touch()
    for number, part in (0, frame[:0]), (2, frame[:1, ::-1]), (10, frame[1:]):
        part.write_parquet(f"{name}/part.{number}.parquet")


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("vecinos.distributed.parquet._PIECE_CELLS", 800)
    return Shell(capsys)


@pytest.fixture
def on_cluster(cluster_client):
    return f"--scheduler {cluster_client.scheduler.address}"


@pytest.fixture
def _small_sample(monkeypatch):
    monkeypatch.setattr(on_dask, "NEIGHBORS_SAMPLE", 40)


@pytest.mark.usefixtures("_small_sample")
def test_classifying_a_folder_gives_one_machines_table_and_scores(shell, on_cluster):
    rare = pl.when(pl.row_index() == 7).then(pl.lit("dodo")).when(pl.row_index() % 9 > 0)
    write("train", TIED.with_columns(kind=rare.then("kind")))
    write("new", TIED.reverse()[:120].select("kind", "z", "y", "x"))
    options = "-k 4 --no-scale --min-votes 3 --class-weight dodo=2 --probabilities"
    ours = shell.json(f"classify train new {options} -o ours {on_cluster}")
    theirs = shell.json(f"classify train.parquet new.parquet {options} -o theirs.parquet")
    for key in [*SCORES.split(), "answered", "accuracy_answered"]:
        assert ours[key] == theirs[key], key
    assert_frame_equal(pl.read_parquet("ours"), pl.read_parquet("theirs.parquet"))


@pytest.mark.usefixtures("_small_sample")
def test_given_centres_take_one_machines_steps(shell, on_cluster):
    write("rows", blobs())
    blobs()[:3].write_csv("start.csv")
    options = "--target kind --init start.csv --max-iter 1"
    ours = shell.json(f"cluster rows {options} {on_cluster}")
    theirs = shell.json(f"cluster rows.parquet {options}")
    assert ours["sizes"] == theirs["sizes"]
    assert ours["inertia"] == pytest.approx(theirs["inertia"], rel=1e-9)


def test_choosing_k_and_predicting_an_ordinary_table(shell, on_cluster):
    write("train", TIED)
    TIED[::7].drop("kind").write_csv("new.csv")
    ours = shell.json(f"classify train new.csv {on_cluster}")
    assert ours == shell.json("classify train.parquet new.csv -k loo --folds 0")


def test_a_folder_gets_one_machines_warnings_and_errors_by_k(shell, on_cluster):
    kinds = ["Si", "no"] * 20 + ["SI"]
    write("train", pl.DataFrame({"x": [*np.arange(40) % 7, 9000], "kind": kinds}))
    warned = shell.ok(f"classify train -k 1 {on_cluster}").err
    assert "keeps apart: 'SI', 'Si'" in warned
    assert "line 41, column 'x': '9000' is" in warned
    write("tied", TIED)
    ours = shell.json(f"classify tied -k 1,5,9 {on_cluster}")
    assert ours["by_k"] == shell.json("classify tied.parquet -k 1,5,9 --folds 0")["by_k"]


def test_without_new_rows_each_is_classified_by_the_others(shell, on_cluster):
    write("train", pl.DataFrame({"x": [0, 1, 3, 10, 11, 30], "kind": [*"aabbb", None]}))
    run = shell.ok(f"classify train -k 1 -o - {on_cluster}")
    assert "Accuracy 80.0% (4 of 5 rows), by leave-one-out" in run.err
    assert [line[-1] for line in run.out.splitlines()[1:]] == [*"aaabbb"]


def test_an_empty_folder_takes_the_answers_without_being_renamed_onto(
    shell, on_cluster, monkeypatch
):
    def rename_as_windows_does(source, target, rename=Path.rename):
        if Path(target).exists():
            raise FileExistsError(target)
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", rename_as_windows_does)
    write("train", TIED)
    Path("answers").mkdir()
    shell.ok(f"classify train -k 1 -o answers {on_cluster}")
    assert len(pl.read_parquet("answers")) == len(TIED)


def test_a_folder_with_an_empty_label_column_is_predicted(shell, on_cluster):
    write("train", pl.DataFrame({"x": [0, 1, 10, 11], "kind": [*"aabb"]}))
    write("new", pl.DataFrame({"x": [9, 2], "kind": None}))
    run = shell.ok(f"classify train new -k 1 {on_cluster}")
    assert run.out.splitlines() == ["x,kind,prediction", "9,,b", "2,,a"]


@pytest.mark.usefixtures("_small_sample")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_clusters_are_scaled_by_every_row_and_can_be_saved(metric, shell, on_cluster):
    write("rows", blobs() if metric == "euclidean" else blobs().with_columns(pl.col("y") - 1e9))
    options = f"-k 2-4 --target kind --metric {metric} --no-refine"
    ours = shell.json(f"cluster rows {options} -o ours.csv --save model {on_cluster}")
    theirs = shell.json(f"cluster rows.parquet {options} -o theirs.csv")
    assert (ours["n_clusters"], ours["adjusted_rand"]) == (3, 1)
    assert ours["inertia"] == pytest.approx(theirs["inertia"], rel=1e-9)
    written = pl.read_csv("ours.csv")
    assert_allclose(written["distance"], pl.read_csv("theirs.csv")["distance"], rtol=1e-6)
    means = written.group_by("cluster").agg(pl.mean("x", "y", "z", "flat")).sort("cluster")
    assert_frame_equal(pl.DataFrame(ours["centres"]), means.drop("cluster"))
    assert ours["sizes"] == np.bincount(written["cluster"]).tolist()
    assert shell.json("predict model rows.parquet")["predictions"] == written["cluster"].to_list()


def test_a_python_call_gives_the_commands_answers(shell, cluster_client, on_cluster):
    write("rows", blobs().rename({"x": "^x$", "kind": "^k$"}))
    ours = evaluate(TableModel(n_neighbors=3), "rows", scheduler=cluster_client)
    assert ours.to_dict() == shell.json(f"classify rows -k 3 {on_cluster}")
    assert ours.predictions.tolist() == blobs()["kind"].to_list()
    ours = evaluate(
        TableModel(KMeans(3, refine=False), target="^k$"), "rows", scheduler=cluster_client
    )
    assert ours.to_dict() == shell.json(f"cluster rows -k 3 -t 5 --no-refine {on_cluster}")
    assert ours.model.predict("rows.parquet").tolist() == ours.predictions.tolist()


def test_a_stored_index_is_neither_a_feature_nor_the_target(shell, on_cluster):
    Path("rows").mkdir()
    TIED.to_pandas().rename_axis("at").to_parquet("rows/all.parquet", index=True)
    facts = shell.json(f"classify rows -k 3 --folds 0 {on_cluster}")
    assert (facts["features"], facts["target"]) == ([*"xyz"], "kind")


def test_a_local_cluster_listens_on_loopback_and_is_closed(shell, monkeypatch):
    monkeypatch.setattr("distributed.deploy.local.nprocesses_nthreads", lambda: (1, 1))
    me, hosts, describe = psutil.Process(), set(), on_dask.summarize

    def listening():
        sockets = (s for p in [me, *me.children()] for s in p.net_connections("tcp"))
        return {socket.laddr for socket in sockets if socket.status == psutil.CONN_LISTEN}

    def watched(*args):
        hosts.update(address.ip for address in listening() - before)
        return describe(*args)

    monkeypatch.setattr(on_dask, "summarize", watched)
    write("rows", pl.DataFrame({"x": [0.0, 1, 10, 11]}))
    before = listening()
    run = shell.ok("cluster rows -k 2 --no-scale --scheduler local")
    assert "2 clusters of 4 rows, with inertia 1\n" in run.out
    assert [line for line in run.err.splitlines() if not line.startswith("note:")] == []
    assert (hosts, listening() - before) == ({"127.0.0.1"}, set())


@pytest.mark.usefixtures("_small_sample")
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (pl.lit(None, pl.Float32), "more.parquet', row 1: column 'y' has a missing value"),
        (pl.lit(np.inf), "more.parquet', line 1, column 'y': 'inf' is not a finite number"),
        (pl.lit("many"), "more.parquet', line 1, column 'y': 'many'"),
    ],
)
def test_a_bad_cell_that_only_a_worker_meets(cells, message, shell, on_cluster):
    write("rows", TIED.drop("kind"))
    TIED[:1].drop("kind").with_columns(y=cells).write_parquet("rows/z-more.parquet")
    assert message in shell.refusal(f"cluster rows -k 2 -o out {on_cluster}")
    assert not Path("out").exists()


def test_a_column_of_vectors_is_refused(shell, on_cluster):
    write("rows", pl.DataFrame({"v": X}))
    assert "vectors cannot be distributed" in shell.refusal(f"cluster rows -k 2 {on_cluster}")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("cluster rows -k 2", "only numbers as features, not 'kind'"),
        ("cluster rows -k 301", "only 300 rows"),
        ("classify rows -t knid", "did you mean 'kind'"),
        ("classify rows -k 3 --metric mahalanobis", "'mahalanobis' cannot be distributed"),
        ("classify rows narrow -k 3", "lacks 1 column of the training table: 'x'"),
        ("classify rows rows.parquet -o out", "-o needs a file's name"),
        ("classify rows -o narrow", "not empty"),
        ("classify rows -o rows/part.2.parquet", "overwrite the input"),
        ("classify rows -o no/out/", "does not exist"),
        ("classify -", "not standard input"),
        ("classify absent", "No such file"),
        ("classify .", "has subfolders"),
        ("classify rows/_SUCCESS", "cannot be read as Parquet"),
        *(
            (f"classify rows {option}", f"{option.split()[0]} cannot be distributed")
            for option in ("--select hart", "--folds 5", "--save m", "--group x", "--report r.html")
        ),
    ],
)
def test_refusals(command, message, shell, on_cluster):
    write("rows", TIED)
    write("narrow", TIED.drop("x"))
    assert message in shell.refusal(f"{command} {on_cluster}")


def test_files_must_agree_and_strays_are_named(shell, on_cluster):
    write("rows", TIED)
    TIED.write_csv("rows/late.csv")
    assert "not reading 'late.csv'" in shell.run(f"classify rows -t w {on_cluster}").err
    TIED.rename({"x": "w"}).write_parquet("rows/other.parquet")
    assert "only one has 'w', 'x'" in shell.refusal(f"classify rows {on_cluster}")


def test_a_long_output_must_go_to_a_folder(shell, on_cluster, monkeypatch):
    monkeypatch.setattr("vecinos.distributed.parquet.CELLS_ON_THE_CLIENT", 1000)
    write("rows", TIED)
    assert "a new folder" in shell.refusal(f"classify rows -o out.csv {on_cluster}")


def test_an_address_that_is_none(shell):
    write("rows", TIED)
    assert "cannot reach" in shell.refusal("classify rows --scheduler nonsense://127.0.0.1:1")
