"""A file that is not what `save` wrote gives a ValueError, or a model that is safe to use."""

import contextlib
import io
import json
import pickle
import warnings
import zipfile

import numpy as np
import pytest

import vecinos
from tests.storage.examples import EXAMPLES, answers, interview, make, numbers
from vecinos.storage import archive


class Unpacked:
    """A saved model, to be altered and packed again with sound checksums."""

    def __init__(self, kind, path):
        vecinos.save(make(kind), path)
        self.path = path
        with zipfile.ZipFile(path) as packed:
            self.members = {name: packed.read(name) for name in packed.namelist()}
        self.document = json.loads(self.members.pop("model.json"))

    def place(self, route):
        *parents, last = route
        node = self.document["model"]
        for key in parents:
            node = node[key]
        return node, last

    def change(self, route, edit):
        """Replace the value at `route`, or apply a function to the array there."""
        node, key = self.place(route)
        if not callable(edit):
            node[key] = edit
            return
        name, buffer = f"{node[key]['$array']}.npy", io.BytesIO()
        np.save(buffer, edit(np.load(io.BytesIO(self.members[name]))))
        self.members[name] = buffer.getvalue()

    def load(self, method=zipfile.ZIP_STORED):
        with zipfile.ZipFile(self.path, "w", method) as packed:
            for name, content in ({"model.json": json.dumps(self.document)} | self.members).items():
                packed.writestr(name, content)
        return vecinos.load(self.path)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.vecinos"


def test_other_files_are_not_models(path):
    arrays = io.BytesIO()
    np.savez(arrays, a=[1])
    for content in (b"", b"a,b\n1,2\n", pickle.dumps(make("kmeans")), arrays.getvalue()):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="vecinos' is not a vecinos model file"):
            vecinos.load(path)
    with pytest.raises(FileNotFoundError):
        vecinos.load(path.with_name("absent"))


def test_a_newer_file_asks_for_an_upgrade(path):
    file = Unpacked("kmeans", path)
    file.change(["parameters", "momentum"], 1)
    with pytest.raises(ValueError, match=r"parameter 'momentum'.*Upgrade"):
        file.load()
    file.change(["kind"], "os.system")
    with pytest.raises(ValueError, match=r"kind 'os.system'.*Upgrade"):
        file.load()
    file.document["version"] = 3
    with pytest.raises(ValueError, match=r"newer format version 3.*Upgrade"):
        file.load()


def test_a_parameter_younger_than_the_file_has_its_default(path):
    file = Unpacked("kmeans", path)
    del file.document["model"]["parameters"]["refine"]
    assert file.load().refine == "auto"


def test_cut_or_flipped_bytes_never_change_an_answer(path):
    model, X = make("regressor"), numbers()[0]
    vecinos.save(model, path)
    sound, expected, refused = path.read_bytes(), answers(model, X), 0
    for at in range(4, len(sound), 13):
        path.write_bytes(sound[:at])
        with pytest.raises(ValueError, match="is damaged"):
            vecinos.load(path)
        path.write_bytes(sound[:at] + bytes([sound[at] ^ 1 << at % 8]) + sound[at + 1 :])
        try:
            copy = vecinos.load(path)
        except ValueError:
            refused += 1
        else:  # a date or some other field that nothing reads
            assert answers(copy, X) == expected
    assert refused > 0.8 * len(sound) / 13


def test_a_pickled_array_is_not_unpickled(path):
    file = Unpacked("kmeans", path)
    file.change(["fitted", "centres"], lambda centres: centres.astype(object))
    with pytest.raises(ValueError, match="not a plain array"):
        file.load()


def test_an_array_that_claims_terabytes_is_refused_before_any_is_taken(path):
    file, header = Unpacked("kmeans", path), io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(header, claim)
    file.members["0.npy"] = header.getvalue()
    with pytest.raises(ValueError, match="size that it states"):
        file.load()


def test_a_flipped_bit_in_a_long_array_is_found(path):
    vecinos.save(vecinos.NearestNeighbors().fit(np.full((50_000, 1), 1.5)), path)
    content = bytearray(path.read_bytes())
    content[content.rindex(np.float64(1.5).tobytes())] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="is damaged: Bad CRC"):
        vecinos.load(path)


@pytest.mark.parametrize(
    ("limit", "words"),
    [("MAX_BYTES", "in all"), ("MAX_JSON_BYTES", "of JSON"), ("MAX_INFLATED_BYTES", "once decomp")],
)
def test_limits(limit, words, path, monkeypatch):
    file = Unpacked("kmeans", path)
    assert file.load(zipfile.ZIP_DEFLATED).n_clusters == 3
    monkeypatch.setattr(archive, limit, 100)
    with pytest.raises(ValueError, match=f"bytes {words}.*limit of 100"):
        file.load(zipfile.ZIP_DEFLATED)


def test_a_model_too_large_to_load_is_not_saved(path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match=r"The model has .* above the limit"):
        vecinos.save(make("kmeans"), path)
    assert not list(path.parent.iterdir())


def shorter(values):
    return values[:-1]


def beyond(values):
    return values.astype(np.int64) + 100


def backwards(values):
    return values[::-1]


@pytest.mark.parametrize(
    ("kind", "route", "edit", "message"),
    [
        ("classifier", ["outputs", 0, "labels"], beyond, "labels is out of range"),
        ("classifier", ["outputs", 0, "classes"], backwards, "out of order"),
        ("classifier", ["sample_weight"], shorter, "sample_weight has the wrong shape"),
        ("classifier", ["n_neighbors"], 0, "n_neighbors is out of range"),
        ("regressor", ["targets"], shorter, "targets has the wrong shape"),
        ("neighbors", ["table", "columns"], beyond, "columns is out of range"),
        ("neighbors", ["table", "starts"], backwards, "out of order"),
        ("neighbors", ["ids"], beyond, "ids is out of range"),
        ("kmeans", ["centres"], lambda centres: centres[:, 1:], "centres has the wrong shape"),
        ("kmeans", ["centres"], lambda centres: centres + np.nan, "centres is not finite"),
        ("minimum_distance", ["metric", "axes"], shorter, "axes has the wrong shape"),
        ("ib3", ["metric", "class_shares"], shorter, "class_shares has the wrong shape"),
        ("ib3", ["stream", "rows", "values"], lambda rows: rows + 9, "no such category"),
        ("ib3", ["stream", "trials"], shorter, "trials has the wrong shape"),
        ("text_index", ["weights"], shorter, "weights has the wrong shape"),
        ("recommender", ["items"], shorter, "likes has the wrong shape"),
        ("recommender", ["votes"], {"$eval": "1"}, "no known kind of value"),
    ],
)
def test_a_field_out_of_range_is_named(kind, route, edit, message, path):
    file = Unpacked(kind, path)
    file.change(["fitted", *route], edit)
    with pytest.raises(ValueError, match=f"is damaged: .*{message}"):
        file.load()


ODD_VALUES = [
    None,
    -1,
    0,
    1,
    7,
    2**40,
    0.5,
    "",
    "cosine",
    "hvdm",
    True,
    [],
    {},
    [1],
    {"$float": "nan"},
]
ODD_EDITS = [
    *(shorter, backwards, np.zeros_like, np.transpose, np.ravel),
    lambda values: values[:0],
    lambda values: values[..., 1:],
    lambda values: np.concatenate([values, values]),
    lambda values: np.full(values.shape, -1),
    lambda values: np.full(values.shape, 10**9),
    lambda values: np.full(values.shape, 1e9),
    lambda values: np.full(values.shape, np.nan),
]


def routes(node, route=()):
    """Every place in a record, and whether an array is there."""
    children = node.items() if isinstance(node, dict) else enumerate(node[:3])
    for key, child in children:
        is_array = isinstance(child, dict) and "$array" in child
        yield (*route, key), is_array
        if isinstance(child, dict | list) and not is_array:
            yield from routes(child, (*route, key))


def fuzz(kind, path, rounds, seed=0):
    """How many altered files were refused. Any error from `load` but ValueError escapes."""
    rng, file = np.random.default_rng(seed), Unpacked(kind, path)
    document, members = json.dumps(file.document), file.members
    places, refused = list(routes(file.document["model"])), 0
    places += [place for place in places if place[1]] * 4
    for _ in range(rounds):
        file.document, file.members = json.loads(document), dict(members)
        route, is_array = places[rng.integers(len(places))]
        edits = ODD_EDITS if is_array else ODD_VALUES
        file.change(route, edits[rng.integers(len(edits))])
        with warnings.catch_warnings(action="ignore"):
            try:
                model = file.load()
            except ValueError:
                refused += 1
                continue
            # A bad parameter is reported when it is used, as it is after `set_params`.
            with contextlib.suppress(ValueError, TypeError):
                interview(model, EXAMPLES[kind][1])
    return refused


@pytest.mark.parametrize(
    "kind",
    [
        *("neighbors", "classifier", "regressor", "minimum_distance", "kmeans", "wilson"),
        *("ib2", "ib3", "selected", "text_index", "recommender"),
        *("radius_classifier", "radius_regressor", "outlier_factor", "imputer"),
    ],
)
def test_altered_records_are_refused_or_safe(kind, path):
    assert fuzz(kind, path, 40) >= 10
