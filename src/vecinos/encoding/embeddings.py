"""Text as the vectors of a sentence-embedding model. Needs the `embeddings` extra."""

import json
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from vecinos.runtime.arrays import Array
from vecinos.runtime.errors import InputError
from vecinos.runtime.files import StrPath
from vecinos.runtime.progress import progress
from vecinos.runtime.threads import thread_count

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_PASSAGE = 400  # characters: about 100 tokens, where the shortest-sighted models read 128
_BATCH = 32
_NETWORKS = ("onnx/model.onnx", "model.onnx")
_POOLING, _MODULES = "1_Pooling/config.json", "modules.json"
_SETTINGS = ("config.json", "special_tokens_map.json", "tokenizer.json", "tokenizer_config.json")
_POOLINGS = {"pooling_mode_mean_tokens": "MEAN", "pooling_mode_cls_token": "CLS"}


class EmbeddingEncoder:
    """A model known by its Hugging Face name or its folder, and loaded when first needed.

    A model reads only so far, so a long text is the mean of its passages, weighted by length. An
    empty text is the zero vector.
    """

    def __init__(self, model: StrPath, n_jobs: int | None = None, verbose: bool = False) -> None:
        if model == "default":
            model = DEFAULT_MODEL
        self.model = str(Path(model).resolve()) if model and Path(model).is_dir() else str(model)
        self.n_jobs, self.verbose = n_jobs, verbose

    def encode(self, texts: Sequence[str]) -> Array:
        """A float32 array with a row for each text."""
        passages = [textwrap.wrap(" ".join(text.split()), _PASSAGE) for text in texts]
        flat = [passage for text in passages for passage in text]
        # A batch is padded to its longest passage, so passages of a length go together.
        distinct = sorted({"", *flat}, key=lambda passage: (len(passage), passage))
        place = {passage: at for at, passage in enumerate(distinct)}
        shares = [len(passage) / sum(map(len, text)) for text in passages for passage in text]
        starts = np.cumsum([0, *map(len, passages)])
        means = sparse.csr_array(
            (shares, [place[passage] for passage in flat], starts),
            shape=(len(texts), len(distinct)),
            dtype=np.float32,
        )
        return np.asarray(means @ self._embed(distinct))

    def _embed(self, passages: list[str]) -> Array:
        network = _load(self.model, thread_count(self.n_jobs))
        vectors = []
        with progress("Embedding", len(passages), self.verbose and len(passages) > _BATCH) as step:
            for vector in network.embed(passages, batch_size=_BATCH):
                vectors.append(vector)
                step(1)
        return np.array(vectors, np.float32)


@lru_cache(maxsize=1)
def _load(model: str, threads: int) -> Any:
    if find_spec("fastembed") is None:
        raise InputError("An embedding model needs fastembed: install the extra 'embeddings'.")
    folder = Path(model) if Path(model).is_dir() else _download(model)
    if (network := _network_in(folder)) is None:
        raise InputError(
            f"The model {model!r} has no {' or '.join(_NETWORKS)}. Give its ONNX export, as "
            "Xenova/all-MiniLM-L6-v2 is that of sentence-transformers/all-MiniLM-L6-v2."
        )
    try:
        return _open(folder, network, threads)
    except Exception as error:  # ONNX Runtime and the tokenizer raise nothing more specific
        raise InputError(f"The model {model!r} cannot be loaded: {error}") from error


def _network_in(folder: Path) -> str | None:
    return next((name for name in _NETWORKS if (folder / name).is_file()), None)


def _download(model: str) -> Path:
    from huggingface_hub import snapshot_download

    wanted = [*_NETWORKS, *_SETTINGS, _POOLING, _MODULES]
    # A model that is here already needs no network, and stays the same.
    with suppress(OSError, ValueError):
        folder = Path(snapshot_download(model, allow_patterns=wanted, local_files_only=True))
        if _network_in(folder) and (folder / "tokenizer.json").is_file():
            return folder
    try:
        return Path(snapshot_download(model, allow_patterns=wanted))
    except Exception as error:  # the HTTP library, and so its errors, varies with the version
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The model {model!r} is not a folder, and Hugging Face did not supply it: {cause}"
        ) from error


def _open(folder: Path, network: str, threads: int) -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    pooling = pooling_of(folder)
    # fastembed opens only what is in its register, which describes a model but holds no path.
    name = f"vecinos/{pooling}/{network}"
    if all(known["model"] != name for known in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(
            name, PoolingType[pooling], True, ModelSource(hf=name), dim=0, model_file=network
        )
    return TextEmbedding(name, str(folder), threads, specific_model_path=str(folder))


def pooling_of(folder: Path) -> str:
    """How tokens become one vector, as sentence-transformers' files say, or else by their mean."""

    def read(name: str, default: Any) -> Any:
        return json.loads((folder / name).read_bytes()) if (folder / name).is_file() else default

    steps = {module["type"].rpartition(".")[2] for module in read(_MODULES, [])}
    if others := steps - {"Transformer", "Pooling", "Normalize"}:
        raise InputError(f"its {min(others)} layer is not supported")
    settings = read(_POOLING, {"pooling_mode_mean_tokens": True})
    modes = [mode for mode, is_on in settings.items() if mode.startswith("pooling_mode") and is_on]
    if len(modes) != 1 or modes[0] not in _POOLINGS:
        raise InputError(f"only mean and first-token pooling are supported, not {modes}")
    return _POOLINGS[modes[0]]
