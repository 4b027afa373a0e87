"""The record of a text encoder."""

from vecinos.encoding.embeddings import EmbeddingEncoder, Prompts
from vecinos.encoding.ngrams import NgramEncoder
from vecinos.encoding.text import AnyTextEncoder
from vecinos.encoding.tokenizers import TOKENIZERS
from vecinos.storage import fields
from vecinos.storage.fields import Record, require


def write_encoder(encoder: AnyTextEncoder) -> Record:
    if isinstance(encoder, EmbeddingEncoder):
        record = {"embedding_model": encoder.model, "prompts": list(encoder.prompts)}
        return record | {"fingerprint": encoder.fingerprint}
    return {"ngrams": encoder.ngrams, "weights": encoder.weights, "tokeniser": encoder.tokeniser}


def read_encoder(
    record: Record, width: int, n_jobs: int | None = None, verbose: bool = False
) -> AnyTextEncoder:
    """An embedding model is only named here. It is opened when a text needs it."""
    if "embedding_model" in record:
        prompts = Prompts(*fields.texts({"prompts": []} | record, "prompts"))
        fingerprint = record.get("fingerprint")
        require(isinstance(fingerprint, str | None), "the model's fingerprint is not text")
        return EmbeddingEncoder(record["embedding_model"], n_jobs, verbose, prompts, fingerprint)
    weights = fields.floats(record, "weights", (width,))
    ngrams = fields.texts(record, "ngrams")
    known = [*filter(None, ngrams)]
    require(len(ngrams) == width and len(known) == len({*known}), "the n-grams are not the columns")
    tokenizer = fields.count({"tokeniser": 1} | record, "tokeniser")
    require(tokenizer in TOKENIZERS, "the tokeniser is unknown")
    return NgramEncoder(ngrams, weights, tokenizer)
