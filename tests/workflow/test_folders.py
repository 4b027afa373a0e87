"""Long documents rank by their best passage, and an index follows its folder."""

import os
import pickle
import shutil
import zlib
from datetime import date, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import vecinos
from benchmarks.made_up_files import html, mail, pdf, word
from vecinos import InputError, TableIndex, TextEncoder, TextIndex
from vecinos.documents.files import read_files
from vecinos.encoding.embeddings import EmbeddingEncoder, Prompts
from vecinos.encoding.passages import passages_of
from vecinos.similarity.text_corpus import WORDS_SHARE
from vecinos.workflow.index import folders

WORDS = [a + b + c for a in "bdklmst" for b in "aeiou" for c in ("n", "ra", "sto", "mi")]
WAYS = [{}, {"text_model": "a/b", "hybrid": False}, {"text_model": "a/b", "hybrid": True}]


def embedded(text):
    """A model that reads the first two letters of each word."""
    seeds = [zlib.crc32(word[:2].lower().encode()) for word in text.split()]
    vector = sum((np.random.default_rng(seed).normal(size=12) for seed in seeds), np.zeros(12))
    return np.float32(vector / (np.linalg.norm(vector) or 1))


@pytest.fixture(autouse=True)
def embedded_texts(monkeypatch):
    seen, vectors = [], {}

    def embed(self, passages):
        seen.extend(filter(None, passages))
        vectors.update({text: embedded(text) for text in passages if text not in vectors})
        return np.array([vectors[text] for text in passages])

    monkeypatch.setattr(EmbeddingEncoder, "_embed", embed)
    monkeypatch.setattr(EmbeddingEncoder, "prompts", Prompts())
    return seen


def prose(rng, n_words):
    shares = 1 / np.arange(1, len(WORDS) + 1) ** 1.3
    return " ".join(rng.choice(WORDS, n_words, p=shares / shares.sum()))


def literal_scores(texts, query, text_model=None, hybrid=False):
    """Each passage's score, with its document and its text."""
    owners, passages = zip(
        *((at, p) for at, text in enumerate(texts) for p in passages_of(text)), strict=True
    )
    encoder = TextEncoder(text_model).fit(passages)
    vectors, asked = encoder.transform(passages), encoder.transform([query])
    scores = (vectors @ asked.T).ravel() if text_model else (vectors @ asked.T).toarray().ravel()
    if hybrid:
        holds = np.array([[w in p.split() for w in {*query.split()}] for p in passages])
        idf = np.log(1 + (len(passages) - holds.sum(0) + 0.5) / (holds.sum(0) + 0.5))
        scores = (1 - WORDS_SHARE) * scores + WORDS_SHARE * (holds @ idf**2) / (idf @ idf)
    return pl.DataFrame({"id": owners, "passage": passages, "score": scores})


@pytest.mark.parametrize("text", ["word " * 999, "One two. " * 400, "字" * 1234, "x" * 1001 + " y"])
def test_passages_are_the_whole_text_and_none_is_a_scrap(text):
    passages = passages_of(text)
    assert "".join(passages).replace(" ", "") == text.replace(" ", "")
    assert all(130 < len(passage) <= 400 for passage in passages)


@pytest.mark.parametrize("way", WAYS)
def test_documents_rank_as_an_exhaustive_search_of_passages_has_it(way, tmp_path):
    rng = np.random.default_rng(0)
    texts = [prose(rng, n) for n in [*rng.choice([3, 40, 400], 30), 3000]] + [""]
    texts.append("ban " * 3000)  # its passages crowd out all others
    table = pl.DataFrame({"id": range(len(texts)), "text": texts})
    index = TableIndex(id="id", text="text", **way).fit(table)
    vecinos.save(index, tmp_path / "index")
    for query in "ban", "tumi sosto unseen", prose(rng, 3), prose(rng, 12):
        best = literal_scores(texts, query, **way).sort("score", descending=True)
        best = best.unique("id", keep="first", maintain_order=True).filter(pl.col("score") > 1e-6)
        for n, where in (1, None), (5, None), (99, None), (4, pl.col("id") % 3 == 0):
            expected = best.filter(True if where is None else where).head(n)
            for held in index, vecinos.load(tmp_path / "index"):
                found = held.search(query, n, where=where)
                np.testing.assert_allclose(found["score"], expected["score"], atol=1e-6)
                assert found["id"].to_list() == expected["id"].to_list()
                shown = found["passage"].fill_null(found["text"])
                assert shown.to_list() == expected["passage"].to_list()


def test_a_text_index_ranks_by_passages_but_keeps_no_text():
    rng = np.random.default_rng(1)
    texts = [prose(rng, 2000) + " the lease ends in May", "a lease", prose(rng, 50)]
    index = TextIndex().fit(texts)
    best = literal_scores(texts, "lease ends").group_by("id").max().sort("score", descending=True)
    ids, scores = index.search("lease ends", 3)
    assert ids.tolist() == best["id"].to_list()
    np.testing.assert_allclose(scores, best["score"], atol=1e-12)
    assert b"lease ends" not in pickle.dumps(index)


@pytest.mark.parametrize("way", WAYS)
def test_like_compares_whole_documents(way):
    rng = np.random.default_rng(2)
    long = prose(rng, 900)
    table = pl.DataFrame({"id": range(5), "text": [long, long[:390], long, prose(rng, 900), long]})
    index = TableIndex(id="id", text="text", **way).fit(table).remove(4)
    for found in index.like(0, 1), index.search(table[:1], 1, exclude_self=True):
        assert found.select("id", "score").rows() == [(2, pytest.approx(1))]


@pytest.fixture
def folder(tmp_path):
    rng, folder = np.random.default_rng(3), tmp_path / "case"
    (folder / "mail").mkdir(parents=True)
    contents = {
        "lease.pdf": pdf(prose(rng, 300), prose(rng, 300), "The tenant pays the cleaning"),
        "offer.docx": word(prose(rng, 300), "Okonkwo signs for the buyer"),
        "terms.html": html("Refunds take thirty days"),
        "mail/1.eml": mail("Attached", {"bill.pdf": pdf("Cover", "Invoice 90417 is overdue")}),
        "mail/2.eml": mail("Quixotic plans", sender="hr@example.com", day="1 Feb 2023"),
        "~$offer.docx": b"a lock",
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    os.utime(folder / "lease.pdf", (0, datetime(2020, 6, 1, 12).timestamp()))
    return folder


def test_a_match_says_where_it_is_and_filters_know_dates_and_senders(folder):
    index = TableIndex().fit(folder)
    found = index.search(["tenant cleaning", "invoice 90417", "refunds"], 1)
    assert found.select("file", "passage", "page", "attachment").rows() == [
        ("lease.pdf", "The tenant pays the cleaning", 3, None),
        ("mail/1.eml", "Invoice 90417 is overdue", 2, "bill.pdf"),
        ("terms.html", "Refunds take thirty days", None, None),
    ]
    for where, file in [
        ({"date": "2020-06-01"}, "lease.pdf"),
        ({"sender": "hr@example.com", "subject": "Order"}, "mail/2.eml"),
        (pl.col("date").is_between(date(2024, 3, 5), date(2024, 3, 5)), "mail/1.eml"),
    ]:
        assert index.search("the order", where=where)["file"].to_list() == [file]


def test_a_name_is_found_though_the_model_cannot_tell_it(folder):
    (folder / "other.txt").write_text("Okapi signs for the buyer")
    (folder / "right.txt").write_text("Okonjo signs for the seller")
    assert TableIndex(text_model="a/b").fit(folder).search("Okonjo signs")["file"][0] == "right.txt"


@pytest.mark.parametrize("way", WAYS)
def test_a_sync_reads_only_what_changed_and_answers_as_a_new_fit(way, folder, embedded_texts):
    vecinos.save(TableIndex(**way).sync(folder), saved := folder.parent / "index")
    folder = Path(shutil.copytree(folder, folder.parent / "moved"))
    status = (folder / "terms.html").stat()
    (folder / "terms.html").write_bytes(html("Refunds take ninety days"))
    os.utime(folder / "terms.html", ns=(status.st_atime_ns, status.st_mtime_ns))
    (folder / "new.txt").write_text("A new guarantee")
    (folder / "mail/2.eml").unlink()
    embedded_texts.clear()
    index = vecinos.load(saved).sync(folder)
    assert "1 new, 1 changed and 1 gone" in index.notes_
    assert embedded_texts == (["A new guarantee", "Refunds take ninety days"] if way else [])
    assert "0 new, 0 changed and 0 gone" in index.sync(folder).notes_

    fresh, queries = TableIndex(**way).fit(folder), ["ninety days", "guarantee", "thirty plans"]
    assert sorted(index.ids_) == sorted(fresh.ids_)
    for held in index, pickle.loads(pickle.dumps(index)):
        found, expected = held.search(queries), fresh.search(queries)
        assert found.drop("score").equals(expected.drop("score"))
        np.testing.assert_allclose(
            found["score"], expected["score"], atol=0 if way else 0.02, rtol=1e-9
        )


def test_a_sync_that_fails_or_cannot_see_a_file_loses_nothing(folder, monkeypatch):
    index = TableIndex(text_model="a/b").fit(folder)
    before = index.search("tenant")
    with pytest.raises(InputError, match="needs a folder"):
        index.sync(folder / "unmounted")

    def forbidding_mail(path, scandir=os.scandir):
        if path.endswith("mail"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="folder is left out"):  # noqa: PT031
        patch.setattr(os, "scandir", forbidding_mail)
        assert len(index.sync(folder).ids_) == 5
    (folder / "lease.pdf").unlink()
    (folder / "new.txt").write_text("new")
    with monkeypatch.context() as patch:
        patch.setattr(
            EmbeddingEncoder, "_embed", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt)
        )
        with pytest.raises(KeyboardInterrupt):
            index.sync(folder)
    assert index.search("tenant").equals(before)
    assert "1 new, 0 changed and 1 gone" in index.sync(folder).notes_


def test_a_sync_spares_rows_that_came_from_no_file_and_tables(folder):
    note = pl.DataFrame({"file": ["a call"], "text": ["They promised a discount"]})
    with pytest.warns(UserWarning, match="left out"):  # noqa: PT031
        index = TableIndex().fit(folder).upsert(note)
        (folder / "lease.pdf").write_bytes(b"no longer a PDF")
        index.sync(folder)
    assert {"a call", "lease.pdf"} & {*index.ids_} == {"a call"}
    with pytest.raises(InputError, match="cannot be synced"):
        TableIndex(id="file", text="text").fit(note).sync(folder)
    shutil.rmtree(folder)
    folder.mkdir()
    assert index.sync(folder).remove("a call").ids_ == []


@pytest.mark.parametrize("way", WAYS)
def test_what_is_removed_by_a_filter_is_in_no_answer_and_no_file(way, folder):
    index = TableIndex(**way).fit(folder).remove(where={"sender": "hr@example.com"})
    assert index.ids_ == ["lease.pdf", "mail/1.eml", "offer.docx", "terms.html"]
    assert index.remove(where={"sender": "nobody"}).n_rows_ == 4
    loaded = pickle.loads(content := pickle.dumps(index))
    assert b"2.eml" not in content
    assert b"quix" not in content.lower()
    assert str(folder.parent).encode() not in content
    assert folder.name not in str(loaded.notes_)
    assert "Quixotic" not in loaded.search("Quixotic plans").drop("query").write_csv()
    for arguments in {}, {"where": {}}, {"ids": "lease.pdf", "where": {"sender": None}}:
        with pytest.raises(InputError, match="either"):
            index.remove(**arguments)


def test_an_ignored_text_leaves_no_passage(folder):
    found = TableIndex(ignore="text").fit(folder).search("tenant", 1)
    assert found["file"].to_list() == ["lease.pdf"]
    assert "tenant" not in found.drop("query").write_csv()


def test_ignored_headers_are_not_kept_with_the_text(folder):
    index = TableIndex(ignore="sender,subject").fit(folder)
    (folder / "3.eml").write_bytes(mail("Later"))
    assert b"example" not in pickle.dumps(index.sync(folder))
    assert "Order" not in index.search("order attached later").write_csv()


def test_a_row_follows_its_file_only_while_it_comes_from_it(folder):
    index = TableIndex().fit(folder)
    (folder / "z.txt").write_text("upserted with the folder")
    index.upsert(folder).upsert(pl.DataFrame({"file": ["terms.html"], "text": ["retyped"]}))
    for name in "z.txt", "terms.html":
        (folder / name).unlink()
    (folder / "link").symlink_to(folder / "mail")
    with pytest.warns(UserWarning, match="not followed"):
        assert {"z.txt", "terms.html"} & {*index.sync(folder).ids_} == {"terms.html"}
    vecinos.save(index, folder / "index")
    with pytest.raises(InputError, match="cannot be synced"):
        TableIndex.load(folder / "index", id="text").sync(folder)


def test_words_need_a_model_to_be_added_to(folder):
    for index, texts in (
        (TableIndex(hybrid=True), folder / "terms.html"),
        (TextIndex(hybrid=True), ["a"]),
    ):
        with pytest.raises(InputError, match="needs an embedding model"):
            index.fit(texts)
    with pytest.raises(InputError, match="only to documents"):
        TableIndex(hybrid=True, text_model="a/b", vectors="v").fit({"v": [[1.0, 2.0]]})


def test_a_vast_folder_is_refused_before_it_is_all_read(tmp_path, monkeypatch):
    def counted(paths, *options):
        read.extend(paths)
        return read_files(paths, *options)

    read = []
    monkeypatch.setattr(folders, "read_files", counted)
    monkeypatch.setattr(folders, "_FILES_AT_ONCE", 2)
    monkeypatch.setattr(folders, "MAX_PASSAGES_BY_SPELLING", 8)
    for names, n_read in ("abcdef", 4), ("ghi", 0):  # the second time, by its files alone
        for name in names:
            (tmp_path / f"{name}.txt").write_text("word " * 205)  # three passages
        read.clear()
        with pytest.raises(InputError, match=r"limit of 8 passages.*text_model"):
            TableIndex().fit(tmp_path)
        assert len(read) == n_read
    assert TableIndex(text_model="a/b").fit(tmp_path).n_rows_ == 9


def test_a_sync_counts_the_passages_that_stay(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "MAX_PASSAGES_BY_SPELLING", 6)
    for name in "a.txt", "b.txt":
        (tmp_path / name).write_text("word " * 205)
    index = TableIndex().fit(tmp_path)
    (tmp_path / "b.txt").write_text("verb " * 206)
    assert "0 new, 1 changed and 0 gone" in index.sync(tmp_path).notes_
    (tmp_path / "c.txt").write_text("one too many")
    with pytest.raises(InputError, match="limit of 6 passages"):
        index.sync(tmp_path)
    assert index.ids_ == ["a.txt", "b.txt"]


def test_a_large_folder_has_one_progress_bar(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(folders, "_FILES_AT_ONCE", 2)
    for name in "abcdef":
        (tmp_path / f"{name}.txt").write_text(name)
    TableIndex(verbose=True).fit(tmp_path)
    (bar,) = [line for line in capsys.readouterr().err.splitlines() if "Reading" in line]
    assert "100%" in bar
