"""The public data sets that the benchmarks read in place."""

import gettext
import gzip
import os
import re
from pathlib import Path

import numpy as np
import polars as pl

DATA = Path(os.environ.get("VECINOS_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
WORDNET = Path(os.environ.get("WORDNET", "/usr/share/wordnet"))
LOCALES = Path(os.environ.get("LOCALES", "/usr/share/locale"))
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "vecinos-benchmarks")


class MissingData(FileNotFoundError):
    """A data set is absent, so what needs it is skipped."""


def data_file(name):
    if not (DATA / name).is_file():
        raise MissingData(f"{name} is not in {DATA}; set VECINOS_DATA to its folder")
    return DATA / name


def labelled(name):
    """A UCI table whose last column is its class. scikit-learn carries two of them."""
    if name not in ("iris", "wine"):
        return pl.read_csv(data_file(f"{name}.csv"), infer_schema_length=None)
    from sklearn import datasets

    bundled = getattr(datasets, f"load_{name}")()
    classes = pl.Series("class", bundled.target_names[bundled.target])
    return pl.DataFrame(bundled.data, bundled.feature_names, orient="row").with_columns(classes)


def table(name, dtype=np.float32):
    """The features and labels of a numeric table whose last column is its label."""
    frame = pl.read_csv(data_file(name), infer_schema_length=None)
    return np.ascontiguousarray(frame[:, :-1].to_numpy(), dtype), frame[:, -1].to_numpy()


def fashion_mnist():
    """Training pixels, training labels, test pixels and test labels; pixels are float32."""
    if not FASHION.is_dir():
        raise MissingData("install Debian's dataset-fashion-mnist, or set FASHION_MNIST")

    def read(name, header_bytes):
        content = gzip.decompress((FASHION / f"{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header_bytes)

    def part(prefix):
        pixels = read(f"{prefix}-images-idx3", 16).reshape(-1, 784).astype(np.float32)
        return pixels, read(f"{prefix}-labels-idx1", 8).astype(np.int64)

    return (*part("train"), *part("t10k"))


def wordnet_definitions():
    if not WORDNET.is_dir():
        raise MissingData("install Debian's wordnet-base, or set WORDNET")
    return [
        line.partition("|")[2].partition('; "')[0].strip()
        for part in ("noun", "verb", "adj", "adv")
        for line in (WORDNET / f"data.{part}").read_text().splitlines()
        if "|" in line
    ]


def translations(n_pairs=1000):
    """Messages of Debian's basic programs, in English and as their translators put them in Spanish.

    Only those of six or more plain words, since an option or a placeholder would give a pair away.
    """
    programs = "apt bash coreutils diffutils dpkg findutils git gnupg2 grep libc sed tar wget"
    is_prose = re.compile(r"[¿¡]?(?:[^\W\d_]+[,;:.?!]? ){5,}[^\W\d_]+[:.?!]?").fullmatch
    pairs = []
    for program in programs.split():
        if not gettext.find(program, LOCALES, ["es"]):
            raise MissingData(f"the Spanish messages of {program} are not in {LOCALES}")
        # gettext has no public way to list a catalogue. A plural's key is a tuple.
        messages = gettext.translation(program, LOCALES, ["es"])._catalog.items()
        tidy = (
            [" ".join(text.split()) for text in pair] for pair in messages if type(pair[0]) is str
        )
        pairs += [pair for pair in tidy if all(map(is_prose, pair)) and pair[0] != pair[1]]
    frame = pl.DataFrame(sorted(pairs), ["en", "es"], orient="row")
    for language in frame.columns:
        words = pl.col(language).str.to_lowercase().str.replace_all(r"\W", "")
        frame = frame.filter(words.is_first_distinct())
    return frame[np.random.default_rng(0).permutation(len(frame))[:n_pairs]]


def wordnet():
    """WordNet's 117,659 definitions as unit vectors of all-MiniLM-L6-v2, made once and cached."""
    if not (saved := CACHE / "wordnet.npy").is_file():
        vectors = _embedded(wordnet_definitions())
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(saved, vectors)
    return np.load(saved)


def _embedded(texts, model="Xenova/all-MiniLM-L6-v2", batch=256):
    """By the model's quantised network, which is several times quicker than the full one."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    tokenizer.no_padding()
    tokens = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "0"))
    path = hf_hub_download(model, "onnx/model_quantized.onnx")
    network = onnxruntime.InferenceSession(path, options)
    lengths, vectors = np.array([len(ids) for ids in tokens]), np.empty((len(texts), 384), "f")
    for length in np.unique(lengths):
        alike = np.flatnonzero(lengths == length)
        for rows in np.array_split(alike, -(-len(alike) // batch)):
            ids = np.array([tokens[row] for row in rows])
            inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            vectors[rows] = network.run(None, inputs)[0].mean(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
