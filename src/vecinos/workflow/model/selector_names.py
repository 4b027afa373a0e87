"""Selectors, given as objects or by name: wilson, or reject:k=7:min_votes=5."""

import math
import re
from contextlib import suppress
from typing import Any, NamedTuple

from sklearn.base import clone

from vecinos.encoding.arguments import as_list
from vecinos.metrics.fitting import Distance
from vecinos.runtime.errors import Argument, InputError
from vecinos.runtime.notes import note
from vecinos.selection.base import Selector
from vecinos.tables.wording import listing, quote
from vecinos.workflow.model.training_data import TrainingData

_SET_BY_THE_MODEL = {*Distance._fields, "protect", "reject_label", "random_state"}
_SET_BY_THE_MODEL |= {"n_jobs", "verbose"}


class Method(NamedTuple):
    name: str  # as the user gave it
    selector: Any  # unfitted, and still without its distance

    @property
    def is_random(self) -> bool:
        return hasattr(self.selector, "random_state") and getattr(self.selector, "shuffle", True)

    @property
    def mark(self) -> str | None:
        """The label that it gives to the rows that it rejects, if it keeps them."""
        marks = getattr(self.selector, "rejected", None) == "mark"
        return (self.selector.reject_label or "rejected") if marks else None

    def build(self, distance: dict[str, Any], data: TrainingData, verbose: bool = False) -> Any:
        """A selector for these rows, which in a fold may lack a class that is protected."""
        protect = [label for label in self.selector.protect or () if label in data.class_sizes]
        return clone(self.selector).set_params(**distance, protect=protect or None, verbose=verbose)


def links_of(chain: Any) -> list[Any]:
    """The selectors and names of a chain. In text, commas and plus signs both separate them."""
    return split_at(",+", chain)


def split_at(marks: str, items: Any) -> list[Any]:
    """A list of the items, with any that is text cut at each of these marks."""
    parts: list[Any] = []
    for item in as_list(items):
        texts = re.findall(rf"[^{marks}\s][^{marks}]*", item) if isinstance(item, str) else []
        parts += [text.strip() for text in texts] or [item]
    return parts


def resolve_methods(
    links: list[Any], data: TrainingData, shared: dict[str, Any], seed: int
) -> list[Method]:
    """`shared` has the arguments for every selector that takes them, `protect` among them."""
    methods, used = [], set[str]()
    for link in links:
        name, selector, own = _parse(link) if isinstance(link, str) else _copy(link)
        takes = selector.get_params()
        arguments = {key: value for key, value in shared.items() if key in takes.keys() - own}
        if (takes | own).get("start") == "hart":  # a rule for one neighbour only
            arguments.pop("n_neighbors", None)
        used |= arguments.keys()
        arguments |= own
        if takes.get("random_state", seed) is None:
            arguments["random_state"] = seed
        if protect := as_list(takes["protect"]) + as_list(shared.get("protect")):
            arguments["protect"] = _classes(protect, data)
        if takes.get("reject_label") is not None:
            arguments["reject_label"] = str(takes["reject_label"])
        if "min_votes" in takes and isinstance(k := arguments.get("n_neighbors"), int):
            arguments.setdefault("min_votes", _votes(takes["min_votes"], takes["n_neighbors"], k))
        methods.append(Method(name, selector.set_params(**arguments)))
    for argument in sorted(shared.keys() - used):
        names = listing([method.name for method in methods])
        note(Argument(argument), f" has no effect on {names}")
    return methods


def _copy(selector: Any) -> tuple[str, Any, dict[str, Any]]:
    if not isinstance(selector, Selector):
        raise InputError(f"{selector!r} is not a selector, such as WilsonEditing() or 'wilson'")
    copy = clone(selector).set_params(categorical_features=None, feature_weights=None)
    return selector.kind or type(selector).__name__, copy, {}


def _parse(text: str) -> tuple[str, Any, dict[str, Any]]:
    from vecinos.selection.methods import METHODS  # every selector, and most runs need none

    name, *settings = (part.strip() for part in text.lower().split(":"))
    if (name := name.replace("-", "_")) not in METHODS:
        raise InputError(f"the method {quote(name)} is none of {listing([*METHODS], 30)}")
    selector, arguments = METHODS[name](), {}
    takes = sorted(selector.get_params().keys() - _SET_BY_THE_MODEL)
    for setting in settings:
        key, _, value = setting.partition("=")
        key = "n_neighbors" if key == "k" else key.replace("-", "_")
        if key not in takes:
            raise InputError(f"method {name} has {quote(key)}, which is none of {listing(takes)}")
        arguments[key] = _literal(value)
    return text, selector, arguments


def _literal(text: str) -> object:
    for kind in int, float:
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False, "none": None}.get(text, text)


def _classes(values: list[Any], data: TrainingData) -> list[str]:
    """Text that is no class may be a list of them."""
    labels = []
    for value in values:
        is_list = isinstance(value, str) and value not in data.class_sizes
        parts = filter(None, map(str.strip, value.split(","))) if is_list else [value]
        labels += [data.label_of(part, "protect") for part in parts]
    return labels


def _votes(votes: int, voters: int, k: int) -> int:
    """Among k neighbours, what so many votes of so many are: a bare majority, or a proportion."""
    return k // 2 + 1 if votes == voters // 2 + 1 else math.ceil(votes * k / voters)
