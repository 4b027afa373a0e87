import os
from pathlib import Path

import pytest

from vecinos import KMeans, TableModel, TextEncoder, WilsonEditing
from vecinos.encoding.embeddings import EmbeddingEncoder
from vecinos.encoding.ngrams import NgramEncoder

FORMS = ["quiero {}", "{} por favor", "necesito {} hoy", "¿puedo {}?", "ayuda para {}", "{} ya"]
WISHES = {
    "bloquear la tarjeta": "tarjeta",
    "enviar dinero fuera": "pago",
    "cerrar mi cuenta ahora": "baja",
}
ROWS = [(form.format(wish), label) for wish, label in WISHES.items() for form in FORMS]


@pytest.fixture(autouse=True)
def _files(shell):
    shell.write("train.csv", "mensaje,clase", ROWS)
    shell.write("new.csv", "id,mensaje", [(1, "TARJETAS bloqueadas"), (2, "envío de dinero")])


def test_a_saved_model_predicts_as_the_fresh_one(shell):
    fresh = shell.table(
        "classify train.csv new.csv --text mensaje --folds 0 --explain --save model"
    )
    assert [row["prediction"] for row in fresh] == ["tarjeta", "pago"]
    assert shell.table("predict model new.csv --explain") == fresh


def test_each_fold_learns_its_own_vectors(shell, monkeypatch):
    sizes, learn = [], NgramEncoder.learn
    monkeypatch.setattr(
        NgramEncoder, "learn", lambda texts: sizes.append(len(texts)) or learn(texts)
    )
    facts = shell.json("classify train.csv --text mensaje --folds 3")
    assert (facts["accuracy"], facts["features"], facts["metric"]) == (1, ["mensaje"], "cosine")
    assert sizes == [18, 12, 12, 12]


@pytest.mark.parametrize(
    "options", ["--select hart", "--rule minimum_distance --prototype mean", "--report page.html"]
)
def test_other_options_go_with_it(shell, options):
    found = shell.table(f"classify train.csv new.csv --text mensaje --folds 0 {options}")
    assert [row["prediction"] for row in found] == ["tarjeta", "pago"]


def test_an_empty_text_is_answered_with_a_warning(shell):
    shell.write("gap.csv", "id,mensaje", [(1, "enviar dinero"), (2, " ")])
    said = shell.ok("classify train.csv gap.csv --text 1 --folds 0").err
    assert "mere guess for 1 row (line 3)" in said


@pytest.mark.skipif(
    not os.environ.get("VECINOS_TEST_EMBEDDINGS"),
    reason="set VECINOS_TEST_EMBEDDINGS=1 to download and test a real model",
)
def test_a_real_model_embeds_each_text_once_and_is_saved_by_name(shell, monkeypatch):
    embedded, encode = [], EmbeddingEncoder.encode
    monkeypatch.setattr(
        EmbeddingEncoder,
        "encode",
        lambda self, texts: embedded.extend(texts) or encode(self, texts),
    )
    kinds = {"pets": ["dog", "kitten", "hamster"], "money": ["loan", "bank", "mortgage"]}
    shell.write("words.csv", "text,class", [(w, kind) for kind in kinds for w in kinds[kind]])
    shell.write("more.csv", "text", [["puppy"], ["debt"]])
    model = "--model Xenova/all-MiniLM-L6-v2"
    shell.ok(f"classify words.csv --text text {model} --folds 3 --save model")
    assert len(embedded) == 6
    assert [row["prediction"] for row in shell.table("predict model more.csv")] == [*kinds]
    shell.ok(f"search words.csv {model} --save index")
    Path("words.csv").unlink()
    assert shell.table("search index --query puppy -k 1")[0]["text"] == "dog"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--model default", "needs --text"),
        ("--text clase", "is the target"),
        ("--text mensaje --metric euclidean", "--metric does not apply"),
    ],
)
def test_refusals(shell, options, cause):
    assert cause in shell.refusal(f"classify train.csv {options}")


def test_select(shell):
    rows = [*ROWS, ("bloquear la tarjeta pronto", "pago")]
    shell.write("noisy.csv", "mensaje,clase", rows)
    shell.ok("select noisy.csv --text mensaje -m wilson --dropped dropped.csv --report page.html")
    assert [row["mensaje"] for row in shell.read("dropped.csv")] == [rows[-1][0]]
    model = TableModel(WilsonEditing(), text="mensaje").fit("noisy.csv")
    assert model.predict("new.csv").tolist() == ["tarjeta", "pago"]


def test_clusters_are_described_by_words_and_central_documents(shell):
    facts = shell.json("cluster train.csv --text mensaje -t clase --save model")
    assert (facts["n_clusters"], facts["adjusted_rand"], facts["metric"]) == (3, 1, "cosine")
    texts = [text for text, _ in ROWS]
    vectors = TextEncoder().fit_transform(texts).toarray()
    labels = TableModel.load("model").predict("train.csv")
    for at, centre in enumerate(facts["centres"]):
        members = (labels == at).nonzero()[0]
        wish = next(wish for wish in WISHES if wish in texts[members[0]])
        assert centre["words"] == sorted(wish.split())
        central = members[(-vectors[members] @ vectors[members].sum(axis=0)).argsort()[:3]]
        assert centre["documents"] == [{"line": row + 2, "text": texts[row]} for row in central]
    model = TableModel(KMeans(3), text="mensaje").fit("train.csv")
    assert model.predict("train.csv").tolist() == labels.tolist()


def test_clusters_of_odd_documents(shell):
    texts = ["Año <b>nuevo</b>", "Año <b>nuevo</b>", "", "AÑO\nviejo", "12 34", "12 345"]
    shell.write("odd.csv", "id,text", enumerate(texts))
    printed = shell.ok("cluster odd.csv --text text -k 2 --report page.html").out
    assert (printed.count("<b>nuevo"), "año, nuevo, viejo" in printed) == (1, True)
    assert "Año &lt;b&gt;nuevo" in Path("page.html").read_text(encoding="utf-8")
    assert shell.json("cluster odd.csv --text text -k 1")["centres"][0]["words"] == []
    assert "is the target" in shell.refusal("cluster odd.csv --text text -t text")
    assert "does not apply" in shell.refusal("cluster odd.csv --text text --metric euclidean")
    shell.write("same.csv", "text", [["a b"]] * 4)
    assert "all alike" in shell.refusal("cluster same.csv --text text")
