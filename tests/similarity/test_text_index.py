import pickle
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from benchmarks.applications import top_hit_rate
from tests.reference.similarity import text_scores
from vecinos import TextIndex, load, save
from vecinos.encoding import ngrams
from vecinos.encoding.tokenizers import TOKENIZERS, words_of
from vecinos.storage.encoders import read_encoder, write_encoder

TEXTS = ["Perdí mi tarjeta", "¿Cuál es la comisión?", "Change my PIN", "Straße nach Köln"]


def random_texts(rng, count):
    def word():
        return "".join(rng.choice(list("abcde"), rng.integers(1, 8)))

    return [" ".join(word() for _ in range(rng.integers(1, 9))) for _ in range(count)]


@pytest.mark.parametrize("seed", range(3))
def test_search_agrees_with_the_definition(seed):
    rng = np.random.default_rng(seed)
    documents, queries = random_texts(rng, 40), random_texts(rng, 6)
    ids, scores = TextIndex().fit(documents).search(queries, 7)
    for query, found, given in zip(queries, ids, scores, strict=True):
        truth = np.array(text_scores(documents, query))
        assert given == pytest.approx(np.sort(truth)[::-1][:7])
        assert given == pytest.approx(truth[found])


@pytest.mark.parametrize(
    ("query", "id"),
    [
        ("PERDI MI TARJETA", 0),
        ("Perdi\u0301  mi\ntarjeta", 0),
        ("¿cual es la COMISION?", 1),
        ("\uff23hange my pin", 2),
        ("STRASSE NACH KOLN", 3),
    ],
)
def test_case_accents_and_spacing_do_not_matter(query, id):
    ids, scores = TextIndex().fit(TEXTS).search(query, 1)
    assert (ids.tolist(), scores.tolist()) == ([id], [1.0])


def test_misspellings_and_unspaced_scripts_match():
    index = TextIndex().fit([*TEXTS, "我的银行卡丢了", "今天天气很好", "🎉🎂"])
    assert index.search(["targeta", "comisiones", "银行卡", "🎂"], 1)[0].ravel().tolist() == [
        0,
        1,
        4,
        6,
    ]


@pytest.mark.parametrize(
    ("word", "other"),
    [
        ("मान", "नाम"),
        ("কাল", "কলা"),
        ("பால்", "பல்"),
        ("กิน", "กัน"),
        ("كُتُب", "كَتَبَ"),
        ("סֵפֶר", "סַפָּר"),
        ("かぎ", "がき"),
        ("パン", "バン"),
        ("한국", "학군"),
        ("зайка", "заика"),
    ],
)
def test_marks_stay_in_their_words(word, other):
    assert len(words_of(word)) == 1
    index = TextIndex().fit([other, word])
    for form in ("NFC", "NFD"):
        ids, scores = index.search(unicodedata.normalize(form, word))
        assert (ids[0], scores[0]) == (1, 1)
        assert scores[1] < 0.99


@pytest.mark.parametrize(
    ("document", "query"),
    [
        ("我喜欢猫和狗", "猫"),
        ("わたしはねこがすき", "が"),
        ("ฉันชอบแมวมาก", "ว"),
        ("고양이를 좋아해", "양"),
        ("买了iPad手机", "ipad"),
        ("كَتَبَ", "كتب"),
        ("שָׁלוֹם", "שלום"),
    ],
)
def test_part_of_a_text_finds_it(document, query):
    ids, scores = TextIndex().fit(["今天天气很好", "かき", document]).search(query)
    assert (ids[0], scores[1]) == (2, 0)
    assert scores[0] > 0.1


def test_a_saved_index_keeps_its_tokeniser(tmp_path, monkeypatch):
    texts = ["नाम", "मान"]
    new = TextIndex().fit(texts)
    with monkeypatch.context() as patch:
        patch.setattr(ngrams, "TOKENIZERS", {1: TOKENIZERS[1]})
        old = TextIndex().fit(texts)
    for index, n_perfect in (new, 1), (old, 2):
        save(index, tmp_path / "index")
        for copy in load(tmp_path / "index"), pickle.loads(pickle.dumps(index)):
            assert np.count_nonzero(copy.search("मान")[1] == 1) == n_perfect
    record = write_encoder(new.corpus_.vectors.encoder)
    del record["tokeniser"]
    assert read_encoder(record, len(record["ngrams"])).tokeniser == 1


def test_arrow_scalars_and_nulls():
    texts = pa.array([*TEXTS, None], pa.large_string())
    index, plain = TextIndex().fit(texts.dictionary_encode()), TextIndex().fit([*TEXTS, None])
    np.testing.assert_equal(index.search(texts[1]), plain.search(TEXTS[1]))
    np.testing.assert_equal(index.search(list(texts)), plain.search([*TEXTS, None]))
    np.testing.assert_equal(index.similar_texts(pa.scalar(1)), plain.similar_texts(1))


def test_equal_documents_come_in_order_and_none_is_its_own_match():
    index = TextIndex().fit(["gato", "perro", "gato", "gato"])
    assert index.search("gato", 3)[0].tolist() == [0, 2, 3]
    ids, scores = index.similar_texts(2, 9)
    assert (ids.tolist(), scores[:2].tolist()) == ([0, 3, 1], [1, 1])


def test_what_shares_nothing_scores_zero():
    index = TextIndex().fit(["", "abc", None, "xyz", float("nan")])
    assert index.search(["", "ñññ", None], 5)[1].tolist() == [[0] * 5] * 3
    assert index.search("abc", 5)[1].tolist() == [1, 0, 0, 0, 0]
    assert index.similar_texts(0, 4)[1].tolist() == [0] * 4


def test_shapes_at_the_edges():
    assert TextIndex().fit(TEXTS).search([], 3)[0].shape == (0, 3)
    assert TextIndex().fit(TEXTS).search(["pin"], 99)[0].shape == (1, 4)
    assert TextIndex().fit(["alone"]).similar_texts(0)[0].shape == (0,)


@pytest.mark.parametrize(
    "column",
    [np.array, pd.Series, pl.Series, tuple, iter, pa.array, lambda t: pa.chunked_array([t])],
)
def test_any_column_of_text(column):
    assert TextIndex().fit(column(TEXTS)).search(column(["pin"]), 1)[0].tolist() == [[2]]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ("one string", "not str"),
        (pd.DataFrame({"text": TEXTS}), "not DataFrame"),
        ([], "no texts"),
        (["", " "], "Every text is empty"),
        (["a", 3], "Text 1 is not a string"),
        (np.array([["a", "b"]]), "Text 0 is not a string"),
    ],
)
def test_bad_documents(texts, cause):
    with pytest.raises(ValueError, match=cause):
        TextIndex().fit(texts)


def test_bad_questions():
    index = TextIndex().fit(TEXTS)
    with pytest.raises(ValueError, match="n must be"):
        index.search("pin", 0)
    for id in (-1, 4, "0"):
        with pytest.raises(ValueError, match="from 0 to 3"):
            index.similar_texts(id)
    with pytest.raises(NotFittedError):
        clone(index).search("pin")


def test_pickling():
    index = TextIndex().fit(TEXTS)
    np.testing.assert_equal(pickle.loads(pickle.dumps(index)).search("mi"), index.search("mi"))


@pytest.mark.usefixtures("data_dir")
def test_banking77():
    assert top_hit_rate() >= 0.82


@pytest.mark.parametrize("n_allowed", [0, 1, 3, 30, 40])
def test_where_applies_before_ranking(n_allowed):
    rng = np.random.default_rng(n_allowed)
    index, mask = TextIndex().fit(random_texts(rng, 40)), rng.permutation(40) < n_allowed
    questions = [(index.search, "abc de"), (index.search, "")]
    for ask, what in questions + [
        (index.similar_texts, id) for id in (mask.argmax(), mask.argmin())
    ]:
        ids, scores = ask(what, 40)
        np.testing.assert_equal(
            ask(what, 5, where=mask), (ids[mask[ids]][:5], scores[mask[ids]][:5])
        )
    with pytest.raises(ValueError, match="each of the 40 ids"):
        index.search("abc", where=[1, 2])
