"""Categories that differ only by case, accents, width or a final stop."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

import polars as pl

from vecinos.runtime.errors import Argument
from vecinos.runtime.notes import note, warn
from vecinos.tables.wording import listing, quote

_ANSWERS = frozenset(["yes", "si", "no", "true", "false", "verdadero", "falso"])
_SPANISH_BOOLEANS = {"verdadero": "true", "falso": "false"}


def usual_spellings(values: pl.Series, name: str, merge: bool | None) -> dict[str, str]:
    """The commonest spelling for each variant: for every other if `merge`, for none if not."""
    distinct = values.drop_nulls().unique()
    if merge is False or not (has_variant := folded(distinct).is_duplicated()).any():
        return {}
    alike = values.filter(values.is_in(distinct.filter(has_variant).implode())).to_frame("value")
    counts = alike.group_by("value", maintain_order=True).len()
    counts = counts.sort("len", descending=True, maintain_order=True)
    groups: dict[str, dict[str, int]] = {}
    for key, (value, rows) in zip(folded(counts["value"]), counts.iter_rows(), strict=True):
        groups.setdefault(key, {})[value] = rows
    usual: dict[str, str] = {}
    apart: list[str] = []
    for key, group in groups.items():
        first, *others = group
        kept = [first]
        for other in others:
            takers = (k for k in kept if merge or key in _ANSWERS or _is_variant(other, k, group))
            if (commoner := next(takers, None)) is None:
                kept.append(other)
            else:
                usual[other] = commoner
        apart += kept if len(kept) > 1 else []
    its = f"column {quote(name)} has"
    if usual:
        taken = f"{listing([*usual], 5)}, taken for {listing([*usual.values()], 5)}"
        advice = Argument("merge_spellings", False), " keeps them)"
        note(f"{its} the variant spellings {taken} (", *advice)
    if apart:
        differ = f"values that differ only by case or accents, kept apart: {listing(apart, 4)}"
        warn(f"{its} {differ} (", Argument("merge_spellings", True), " makes them one)")
    return usual


def as_in_training(values: pl.Series, name: str, known: Collection[str]) -> pl.Series:
    """Undo another spelling, 08001 as 8001 or sí as SI, unless the difference may be meant."""
    present = set(values.drop_nulls().unique())
    if not (unseen := sorted(present.difference(known))):
        return values
    keys = _loosely(known)
    times = Counter(keys)
    trained = {key: value for key, value in zip(keys, known, strict=True) if times[key] == 1}
    # A code is matched only if neither table shows that such a difference tells values apart.
    is_telling = len(trained) < len(known)
    respelt = {
        value: match
        for value, key in zip(unseen, _loosely(unseen), strict=True)
        if (match := trained.get(key))
        if not (is_telling or match in present) or key in _ANSWERS or not _is_code(value, match)
    }
    if not respelt:
        return values
    taken = f"{listing([*respelt], 5)}, taken for training's {listing([*respelt.values()], 5)}"
    note(f"column {quote(name)} has {taken}")
    return values.replace(respelt)


def _is_variant(value: str, usual: str, rows: dict[str, int]) -> bool:
    if _is_code(value, usual):
        return 20 * rows[value] <= rows[usual]
    # An accent may make another word, as in Peña and Pena. A capital does not.
    has_same_accents = _accents(value) == _accents(usual)
    return has_same_accents or rows[value] == 1 or 10 * rows[value] <= rows[usual]


def _accents(text: str) -> list[str]:
    return re.findall(".[\u0300-\u036f]+", unicodedata.normalize("NFKD", text).lower())


def _is_code(*spellings: str) -> bool:
    """As are the genotype Aa, the sound hId and the number 01, where each character counts."""
    return any(len(text) < 3 or re.search("[a-z][A-Z]|^[0-9]+$", text) for text in spellings)


def folded(values: pl.Series) -> pl.Series:
    # Only the accents of European alphabets. In other scripts, marks are vowels.
    lowered = values.str.normalize("NFKD").str.to_lowercase()
    bare = lowered.str.replace_all(r"(\p{L})[\u0300-\u036f]+", "${1}")
    return bare.str.replace_all(r"(\w)(?:\.$|['’]\b)", "${1}")


def _loosely(values: Collection[str]) -> list[str]:
    keys = folded(pl.Series([*values], dtype=pl.String)).str.replace(r"^0+([0-9]+)$", "${1}")
    return keys.replace(_SPANISH_BOOLEANS).to_list()
