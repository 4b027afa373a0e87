"""The default embedding model: our vectors against sentence-transformers' own, and its quality.

python -m benchmarks.default_model [vectors | quality]

It needs the extra `reference-models`. If Hugging Face does not supply the model's ONNX file, the
network is exported from its published weights, into the benchmarks' cache.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.applications import BANKING, spanish_hit_rate, top_hit_rate, translation_hit_rates
from benchmarks.datasets import CACHE, data_file
from vecinos import InputError, TextEncoder
from vecinos.encoding.embeddings import DEFAULT_MODEL

ENGLISH_MODEL, ITS_WEIGHTS = "Xenova/all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2"
AWKWARD = {
    "accents": "¿Cuándo llegó el pingüino? ¡AÑO, Ñandú, Ærø, İstanbul, Straße!",
    "combining accents": "cancio\u0301n del pingu\u0308ino",
    "odd spaces": "  a\ttab,\r\na line,\u00a0a hard space and\u200bno width  ",
    "control characters": "a\x00b\x07c\x7fd\ufeffe",
    "one sign": "?",
    "emoji and ligatures": "oﬃce 👩\u200d💻 ½ \uff21\uff22",
    "other scripts": "Привет, мир. مرحبا بالعالم. नमस्ते दुनिया. 你好世界。",
    "special tokens": "a [SEP] b </s> c <mask> d [PAD] e <pad>",
    "one long word": "pneumono" * 30,
}


def default_model():
    """Its name, or else the folder of its export."""
    folder = CACHE / DEFAULT_MODEL.rpartition("/")[2]
    if not folder.is_dir():
        try:
            TextEncoder(DEFAULT_MODEL).fit(["Hola"])
            return DEFAULT_MODEL
        except InputError as reason:
            print(f"Exporting to {folder}. {reason}")
            export(DEFAULT_MODEL, folder)
    return str(folder)


def export(name, folder):
    """The model's published settings and tokenizer, as they are, beside its network in ONNX."""
    import torch
    from huggingface_hub import snapshot_download
    from transformers import AutoModel

    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = AutoModel.from_pretrained(name, attn_implementation="eager")

        def forward(self, input_ids, attention_mask):
            return self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state

    inputs = ["input_ids", "attention_mask"]
    example = torch.full((2, 8), 5), torch.tensor([[1] * 8, [1] * 5 + [0] * 3])
    shape = {0: torch.export.Dim("texts"), 1: torch.export.Dim("tokens", max=512)}
    CACHE.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=CACHE) as scratch:
        draft, published = Path(scratch, "model"), snapshot_download(name, allow_patterns="*.json")
        shutil.copytree(published, draft, ignore=shutil.ignore_patterns("*.safetensors"))
        torch.onnx.export(
            Network().eval(),
            example,
            draft / "model.onnx",
            input_names=inputs,
            dynamic_shapes=dict.fromkeys(inputs, shape),
            external_data=False,
            verbose=False,
        )
        draft.rename(folder)


def compare(model, weights):
    """Print the largest difference in any coordinate of the two unit vectors of a text."""
    from sentence_transformers import SentenceTransformer

    ours, theirs = TextEncoder(model).fit(["Hola"]), SentenceTransformer(weights, device="cpu")

    def show(name, texts, expected=None):
        if expected is None:
            expected = theirs.encode(texts, normalize_embeddings=True)
        found = ours.transform(texts)
        cosine = (found * expected).sum(axis=1).min()
        print(f"  {name:56}{np.abs(found - expected).max():8.0e}   cosine {cosine:.4f}")

    print(f"{weights}, which reads {theirs.max_seq_length} tokens:")
    for name, file in ("Banking77", BANKING[1]), ("Spanish quotations", "text-citas-es.csv"):
        texts = pl.read_csv(data_file(file))["text"].sample(100, seed=0)
        show(name, [text for text in texts if len(text) <= 400])
    for name, text in AWKWARD.items():
        show(name, [text])

    # The rest differ on purpose, so each is also compared with what it is meant to equal.
    show("empty", [""])
    show("empty, against zero", [""], np.zeros((1, ours.n_features_out_)))
    show("page breaks", ["one\fpage\x85more"])
    spaced = theirs.encode(["one page more"], normalize_embeddings=True)
    show("page breaks, against spaces", ["one\fpage\x85more"], spaced)
    passages = [" ".join([word] * 50) + "." for word in ("science", "country")]  # 400 characters
    mean = theirs.encode(passages, normalize_embeddings=True).mean(axis=0, keepdims=True)
    long, dense = " ".join(passages), "今天天气很好我们去公园散步然后回家吃饭。" * 19
    show("long", [long])
    show("long, against the mean of its passages", [long], mean / np.linalg.norm(mean))
    show("a passage past the token limit", [dense])
    theirs.max_seq_length = 512
    show("a passage past the token limit, with that raised to 512", [dense])


def vectors():
    compare(default_model(), DEFAULT_MODEL)
    compare(ENGLISH_MODEL, ITS_WEIGHTS)


def quality():
    print("| top hit is right | Banking77 | Spanish quotations | es to en | en to es |")
    print("| --- | ---: | ---: | ---: | ---: |")
    models = {"n-grams": None, ENGLISH_MODEL: ENGLISH_MODEL, "default": default_model()}
    for name, model in models.items():
        rates = top_hit_rate(model), spanish_hit_rate(model), *translation_hit_rates(model)
        print(f"| {name} |", *(f"{rate:.1%} |" for rate in rates))


PARTS = {part.__name__: part for part in (vectors, quality)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("part", nargs="?", choices=PARTS, help="both by default")
    chosen = parser.parse_args().part
    for name in [chosen] if chosen else PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main()
