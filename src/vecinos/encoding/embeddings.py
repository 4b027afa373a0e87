"""Text as the vectors of a sentence-embedding model. Needs the `embeddings` extra."""

import hashlib
import json
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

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
_PROMPTS = "config_sentence_transformers.json"
_POOLINGS = {"mean": "MEAN", "mean_tokens": "MEAN", "cls": "CLS", "cls_token": "CLS"}


class Prompts(NamedTuple):
    """What a model was trained to find before a query, and before each passage of a document."""

    query: str = ""
    document: str = ""


class EmbeddingEncoder:
    """A model known by its Hugging Face name or its folder, and loaded when first needed.

    A model reads only so far, so a long text is the mean of its passages, weighted by length. An
    empty text is the zero vector. Without `prompts`, it takes the model's own when first used.
    So it does with the `fingerprint` of the model's files, and from then on it refuses any other.
    """

    def __init__(
        self,
        model: StrPath,
        n_jobs: int | None = None,
        verbose: bool = False,
        prompts: Prompts | None = None,
        fingerprint: str | None = None,
    ) -> None:
        if model == "default":
            model = DEFAULT_MODEL
        self.model = str(Path(model).resolve()) if model and Path(model).is_dir() else str(model)
        self.n_jobs, self.verbose, self._prompts = n_jobs, verbose, prompts
        self.fingerprint = fingerprint

    @property
    def prompts(self) -> Prompts:
        if self._prompts is None:
            folder = self._loaded()[1]
            if not Path(self.model).is_dir():
                _download_prompts(self.model, revision=folder.name)
            self._prompts = prompts_of(folder)
        return self._prompts

    def encode(self, texts: Sequence[str]) -> Array:
        """A float32 array with a row for each document."""
        return self._encode(texts, self.prompts.document)

    def encode_queries(self, texts: Sequence[str]) -> Array:
        return self._encode(texts, self.prompts.query)

    def _encode(self, texts: Sequence[str], prompt: str) -> Array:
        # The tokenizer refuses a lone surrogate, which a file's name or a JSON escape may hold.
        valid = (text.encode(errors="replace").decode() for text in texts)
        passages = [textwrap.wrap(" ".join(text.split()), _PASSAGE) for text in valid]
        flat = [passage for text in passages for passage in text]
        # A batch is padded to its longest passage, so passages of a length go together.
        distinct = sorted({*flat} or {""}, key=lambda passage: (len(passage), passage))
        place = {passage: at for at, passage in enumerate(distinct)}
        shares = [len(passage) / sum(map(len, text)) for text in passages for passage in text]
        starts = np.cumsum([0, *map(len, passages)])
        means = sparse.csr_array(
            (shares, [place[passage] for passage in flat], starts),
            shape=(len(texts), len(distinct)),
            dtype=np.float32,
        )
        return np.asarray(means @ self._embed([prompt + passage for passage in distinct]))

    def _loaded(self) -> tuple[Any, Path]:
        if self.fingerprint is None:
            self.fingerprint = fingerprint_of(_folder_of(self.model))
        return _load(self.model, self.fingerprint, thread_count(self.n_jobs))

    def _embed(self, passages: list[str]) -> Array:
        network = self._loaded()[0]
        vectors = []
        with progress("Embedding", len(passages), self.verbose and len(passages) > _BATCH) as step:
            for vector in network.embed(passages, batch_size=_BATCH):
                vectors.append(vector)
                step(1)
        return np.array(vectors, np.float32)


@lru_cache(maxsize=1)
def _load(model: str, fingerprint: str, threads: int) -> tuple[Any, Path]:
    """The running network, and its folder."""
    _check_extra()
    folder = _folder_of(model)
    if (network := _network_in(folder)) is None:
        raise InputError(
            f"The model {model!r} has no {' or '.join(_NETWORKS)}. Give its ONNX export, as "
            "Xenova/all-MiniLM-L6-v2 is that of sentence-transformers/all-MiniLM-L6-v2."
        )
    if fingerprint_of(folder) != fingerprint:
        raise InputError(
            f"The model {model!r} has changed since it made these vectors, so new texts cannot be "
            "compared with them. Put the earlier model back, or fit again."
        )
    try:
        return _open(folder, network, threads), folder
    except Exception as error:  # ONNX Runtime and the tokenizer raise nothing more specific
        raise InputError(f"The model {model!r} cannot be loaded: {error}") from error


def _check_extra() -> None:
    if find_spec("fastembed") is None:
        raise InputError("An embedding model needs fastembed: install the extra 'embeddings'.")


def fingerprint_of(folder: Path) -> str:
    """A hash of what decides a model's vectors: its network and weights, tokenizer and pooling."""
    network = folder / (_network_in(folder) or _NETWORKS[0])
    # Large networks keep their weights beside them, in a file such as model.onnx_data.
    weights = {*network.parent.glob(f"{network.name}*"), *network.parent.glob("*.data")}
    files = filter(Path.is_file, [*sorted(weights), folder / "tokenizer.json", folder / _POOLING])
    stats = {file: file.stat() for file in files}
    digests = (_digest(file, its.st_mtime_ns, its.st_ctime_ns) for file, its in stats.items())
    return hashlib.sha256(b"".join(digests)).hexdigest()


@lru_cache
def _digest(file: Path, modified: int, changed: int) -> bytes:
    """The last two arguments tell the cache when to read the file again."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _network_in(folder: Path) -> str | None:
    return next((name for name in _NETWORKS if (folder / name).is_file()), None)


def _folder_of(model: str) -> Path:
    """The model's own folder, or the one that Hugging Face downloads it to."""
    if Path(model).is_dir():
        return Path(model)
    _check_extra()
    from huggingface_hub import snapshot_download

    wanted = [*_NETWORKS, *_SETTINGS, _POOLING, _MODULES]
    # A model that is here already needs no network, and stays the same.
    with suppress(OSError, ValueError):
        folder = Path(snapshot_download(model, allow_patterns=wanted, local_files_only=True))
        if _network_in(folder) and (folder / "tokenizer.json").is_file():
            return folder
    try:
        return Path(snapshot_download(model, allow_patterns=[*wanted, _PROMPTS]))
    except Exception as error:  # the HTTP library, and so its errors, varies with the version
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The model {model!r} is not a folder, and Hugging Face did not supply it: {cause}"
        ) from error


def _download_prompts(model: str, revision: str) -> None:
    """Another program, or release 0.1, may have downloaded the model without them."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if try_to_load_from_cache(model, _PROMPTS, revision=revision) is None:
        with suppress(Exception):  # most models have none, and one that is here works offline
            hf_hub_download(model, _PROMPTS, revision=revision)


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
    steps = {module["type"].rpartition(".")[2] for module in _read(folder / _MODULES, [])}
    if others := steps - {"Transformer", "Pooling", "Normalize"}:
        raise InputError(f"its {min(others)} layer is not supported")
    settings = _read(folder / _POOLING, {"pooling_mode": "mean"})
    # The mode has a name, or a list of them. Older files have a switch for each.
    switches = [key for key, is_on in settings.items() if key.startswith("pooling_mode_") and is_on]
    modes = np.ravel(settings.get("pooling_mode") or switches).tolist()
    if len(modes) != 1 or (mode := modes[0].removeprefix("pooling_mode_")) not in _POOLINGS:
        raise InputError(f"only mean and first-token pooling are supported, not {modes}")
    return _POOLINGS[mode]


def prompts_of(folder: Path) -> Prompts:
    """The prompts that sentence-transformers names for each role, or else its default prompt."""
    try:
        settings = _read(folder / _PROMPTS, {})
        named = settings.get("prompts") or {}
        prompts = Prompts._make(
            next((named[name] for name in names if named.get(name)), None)
            or ("" if named.keys() & names else named.get(settings.get("default_prompt_name"), ""))
            for names in (["query"], ["document", "passage", "corpus"])
        )
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"The model's {_PROMPTS} cannot be read: {error}") from error
    if any(prompts) and not _read(folder / _POOLING, {}).get("include_prompt", True):
        raise InputError(
            "The model reads a prompt but leaves it out when pooling (include_prompt is false in "
            f"{_POOLING}), which is not supported. Give another model."
        )
    return prompts


def _read(path: Path, default: Any) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else default
