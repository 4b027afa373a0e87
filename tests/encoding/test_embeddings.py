"""Tests that need a real model download 90 MB, so they run only with VECINOS_TEST_EMBEDDINGS=1."""

import json
import os
import pickle
import shutil
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from vecinos import TableIndex, TableModel, TextEncoder, TextIndex, load, save
from vecinos.encoding import embeddings
from vecinos.encoding.embeddings import EmbeddingEncoder, pooling_of, prompts_of
from vecinos.storage.encoders import read_encoder

MODEL = "Xenova/all-MiniLM-L6-v2"
TEXTS = ["The physician prescribed antibiotics", "Shares fell sharply", "A puppy chased its ball"]


@pytest.fixture(scope="module")
def folder():
    if not os.environ.get("VECINOS_TEST_EMBEDDINGS"):
        pytest.skip(f"set VECINOS_TEST_EMBEDDINGS=1 to download and test {MODEL}")
    return embeddings._folder_of(MODEL)


def write_json(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content))


@pytest.mark.usefixtures("folder")
def test_meaning_matches_without_shared_words():
    index = TextIndex(MODEL, n_jobs=1).fit(TEXTS)
    ids, _ = index.search(["dog playing", "doctor gave medicine", "stock market crash"], 1)
    assert ids.ravel().tolist() == [2, 0, 1]
    assert index.search("")[1].tolist() == [0, 0, 0]


@pytest.mark.usefixtures("folder")
def test_the_end_of_a_long_text_is_read():
    opening = "The committee met again to discuss the agenda. " * 80
    index = TextIndex(MODEL, n_jobs=1).fit([opening + f"{text}. " * 12 for text in TEXTS])
    assert index.search(["dog playing", "stock market crash"], 1)[0].ravel().tolist() == [2, 1]


@pytest.mark.usefixtures("folder")
def test_a_lone_surrogate_is_read_as_a_question_mark():
    damaged, marked = EmbeddingEncoder(MODEL, 1).encode(["caf\udce9 con leche", "caf? con leche"])
    assert damaged.tolist() == marked.tolist()


@pytest.mark.parametrize("mode", ["mean_tokens", "cls_token"])
def test_a_folder_gives_the_network_s_own_vectors(folder, tmp_path, mode):
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    write_json(tmp_path / "1_Pooling/config.json", {f"pooling_mode_{mode}": True})
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    session = InferenceSession(folder / "onnx/model.onnx")
    for text, vector in zip(TEXTS, EmbeddingEncoder(tmp_path, 1).encode(TEXTS), strict=True):
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        tokens = session.run(None, inputs)[0][0]
        pooled = tokens[0] if mode == "cls_token" else tokens.mean(axis=0)
        assert vector == pytest.approx(pooled / np.linalg.norm(pooled), abs=1e-5)


def test_a_folder_that_holds_no_model(tmp_path):
    pytest.importorskip("fastembed")
    with pytest.raises(ValueError, match=r"has no onnx/model\.onnx"):
        TextIndex(tmp_path).fit(TEXTS)
    (tmp_path / "model.onnx").write_text("not a network")
    with pytest.raises(ValueError, match="cannot be loaded"):
        TextIndex(tmp_path).fit(TEXTS)
    with pytest.raises(ValueError, match="is not a folder"):
        TextIndex(tmp_path / "absent").fit(TEXTS)


def test_without_the_extra(monkeypatch):
    monkeypatch.setattr(embeddings, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match="the extra 'embeddings'"):
        TextIndex("default").fit(TEXTS)


def test_a_model_that_would_be_misread_is_refused(tmp_path):
    assert pooling_of(tmp_path) == "MEAN"
    write_json(tmp_path / "1_Pooling/config.json", {"pooling_mode_max_tokens": True})
    with pytest.raises(ValueError, match="pooling_mode_max_tokens"):
        pooling_of(tmp_path)
    write_json(tmp_path / "modules.json", [{"type": "sentence_transformers.models.Dense"}])
    with pytest.raises(ValueError, match="Dense layer"):
        pooling_of(tmp_path)


def test_pooling_by_name(tmp_path):
    for mode, pooling in ("mean", "MEAN"), ("cls", "CLS"), (["cls"], "CLS"):
        write_json(tmp_path / "1_Pooling/config.json", {"pooling_mode": mode})
        assert pooling_of(tmp_path) == pooling
    for mode in "lasttoken", ["mean", "cls"]:
        write_json(tmp_path / "1_Pooling/config.json", {"pooling_mode": mode})
        with pytest.raises(ValueError, match="only mean and first-token"):
            pooling_of(tmp_path)


def write_prompts(folder, prompts, default=None):
    settings = {"prompts": prompts, "default_prompt_name": default}
    write_json(folder / "config_sentence_transformers.json", settings)


@pytest.mark.parametrize(
    ("named", "default", "expected"),
    [
        ({}, None, ("", "")),
        ({"query": "q: ", "document": "d: ", "passage": "p: "}, None, ("q: ", "d: ")),
        ({"query": "q: ", "document": "", "passage": "p: "}, None, ("q: ", "p: ")),
        ({"query": "q: ", "document": ""}, "query", ("q: ", "")),
        ({"sts": "s: ", "corpus": "c: "}, "sts", ("s: ", "c: ")),
    ],
)
def test_which_prompts_are_taken(tmp_path, named, default, expected):
    write_prompts(tmp_path, named, default)
    assert prompts_of(tmp_path) == expected


def test_prompts_that_cannot_be_applied(tmp_path):
    write_prompts(tmp_path, {"query": "q: "})
    write_json(tmp_path / "1_Pooling/config.json", {"include_prompt": False})
    with pytest.raises(ValueError, match="include_prompt is false"):
        prompts_of(tmp_path)
    write_prompts(tmp_path, ["q: "])
    with pytest.raises(ValueError, match="cannot be read"):
        prompts_of(tmp_path)


def test_an_index_keeps_the_prompts_that_it_was_fitted_with(tmp_path, monkeypatch):
    read = []

    def embed(passages, batch_size):
        read[:] = passages
        return [[1.0, len(passage)] for passage in passages]

    monkeypatch.setattr(embeddings, "_load", lambda *_: (SimpleNamespace(embed=embed), tmp_path))
    write_prompts(tmp_path, {"query": "q: ", "passage": "p: "})
    encoder, index = TextEncoder(tmp_path).fit(TEXTS), TextIndex(tmp_path).fit(["a " * 200 + "b"])
    assert read == ["p: b", "p:" + " a" * 200]
    write_prompts(tmp_path, {})
    save(index, tmp_path / "index")
    for copy in index, load(tmp_path / "index"), pickle.loads(pickle.dumps(index)):
        copy.search("dog")
        assert read == ["q: dog"]
    for method, passage in (encoder.transform, "p: dog"), (encoder.transform_queries, "q: dog"):
        assert method(["dog", None]) == pytest.approx(np.array([[1, 6], [0, 0]]) / 37**0.5)
        assert read == [passage]
    write_prompts(tmp_path, {"query": "q: "})
    read_encoder({"embedding_model": str(tmp_path)}, 2).encode_queries(["dog"])
    assert read == ["dog"]


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A folder whose "network" is a number, which it puts beside the length of each passage."""

    def opened(folder, network, threads):
        number = float((folder / network).read_text())
        return SimpleNamespace(embed=lambda texts, batch_size: [[number, len(t)] for t in texts])

    monkeypatch.setattr(embeddings, "_open", opened)
    monkeypatch.setattr(embeddings, "_check_extra", lambda: None)
    (tmp_path / "model").mkdir()
    (tmp_path / "model/model.onnx").write_text("5")
    return tmp_path / "model"


NOTES = pl.DataFrame({"note": ["a", "a b c d e f"], "y": ["p", "q"], "e": [[5.0, 1], [5.0, 9]]})
USERS_OF_A_MODEL = {
    "encoder": (lambda m: TextEncoder(m).fit(TEXTS), lambda it: it.transform(["new"])),
    "index": (lambda m: TextIndex(m).fit(TEXTS), lambda it: it.search("new")),
    "documents": (
        lambda m: TableIndex(text="note", text_model=str(m)).fit(NOTES),
        lambda it: it.search("new"),
    ),
    "vectors": (
        lambda m: TableIndex(vectors="e", text_model=str(m)).fit(NOTES),
        lambda it: it.search("new"),
    ),
    "classifier": (
        lambda m: TableModel(target="y", text="note", text_model=str(m), n_neighbors=1).fit(NOTES),
        lambda it: it.predict(pl.DataFrame({"note": ["new"]})),
    ),
}


@pytest.mark.parametrize("changed", ["model.onnx", "model.onnx_data", "tokenizer.json"])
@pytest.mark.parametrize(("fit", "ask"), USERS_OF_A_MODEL.values(), ids=USERS_OF_A_MODEL)
def test_what_was_saved_refuses_a_model_that_has_changed(model, tmp_path, fit, ask, changed):
    save(fitted := fit(model), tmp_path / "saved")
    pickled = pickle.dumps(fitted)
    (model / "model.onnx").write_text("5")  # the same content again is the same model
    embeddings._load.cache_clear()
    ask(load(tmp_path / "saved"))
    (model / changed).write_text("70")
    embeddings._load.cache_clear()
    for copy in load(tmp_path / "saved"), pickle.loads(pickled):
        with pytest.raises(ValueError, match="has changed since it made these vectors"):
            ask(copy)


def test_a_new_fit_and_a_file_with_no_fingerprint_take_the_model_as_it_is_now(model):
    assert EmbeddingEncoder(model).encode(["abc"]).tolist() == [[5, 3]]
    (model / "model.onnx").write_text("70")
    for encoder in EmbeddingEncoder(model), read_encoder({"embedding_model": str(model)}, 2):
        assert encoder.encode(["abc"]).tolist() == [[70, 3]]
