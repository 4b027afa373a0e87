"""A `LearnedModel` in a model file."""

from functools import partial

import numpy as np
from scipy import sparse

from vecinos.neighbors.learned.additive import Additive
from vecinos.neighbors.learned.model import Cases, LearnedModel, Tuning
from vecinos.neighbors.learned.terms import PARTS, Term
from vecinos.storage import fields
from vecinos.storage.fields import Record, require
from vecinos.storage.tables import read_table, write_table


def write_learned(model: LearnedModel) -> Record:
    learnt = {
        "terms": [term._asdict() for term in model.terms],
        "embedding": write_table(model.embedding) if model.terms else None,
        "effects": model.additive and model.additive.effects,
        "intercept": model.additive and model.additive.intercept,
    }
    return model.cases._asdict() | model.tuning._asdict() | learnt


def read_learned(record: Record, n_rows: int, n_columns: int) -> LearnedModel:
    """The model of a record, which may be damaged, for a training table of this shape."""
    n_classes, rows = fields.count(record, "n_classes"), fields.positions(record, "rows", n_rows)
    cells = fields.array(record, "cells", (len(rows), n_columns), "f")
    read = partial(fields.positions, below=n_classes) if n_classes else fields.floats
    weights = fields.floats(record, "weights", rows.shape)
    cases = Cases(cells, read(record, "targets", shape=rows.shape), weights, rows, n_classes)
    terms = [_read_term(term, n_columns) for term in record["terms"]]
    n_knots, additive = sum(len(term.knots) for term in terms), None
    if record["effects"] is not None:
        effects = fields.floats(record, "effects", (n_knots, max(1, n_classes)))
        intercept = fields.floats(record, "intercept", effects.shape[1:])
        additive = Additive(effects, intercept, n_classes > 0)
    embedding = read_table(record["embedding"]) if terms else sparse.csr_array((0, 1))
    tuning = Tuning(*(float(record[name]) for name in Tuning._fields))
    require(len(rows) and (weights > 0).all(), "a row weighs nothing")
    require(embedding.shape[0] == n_knots, "the distance is not that of the terms")
    require(np.isfinite(tuning).all(), "the tuning is not finite")
    return LearnedModel(cases, terms, embedding, additive, tuning)


def _read_term(record: Record, n_columns: int) -> Term:
    column, knots = fields.count(record, "column"), fields.floats(record, "knots")
    are_sound = len(knots) > 1 and (np.diff(knots) > 0).all()
    require(column < n_columns and record["part"] in PARTS and are_sound, "a term is out of range")
    return Term(column, record["part"], knots, float(record["median"]))
