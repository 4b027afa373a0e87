"""Families of sets, one row of bits each."""

from collections.abc import Iterable

import numpy as np

from vecinos.runtime.arrays import Array, Bools, Ints
from vecinos.runtime.jit import inline
from vecinos.runtime.progress import batches
from vecinos.runtime.tiers import tiered

Bits = Array  # (sets, words) of uint64

_SETS_AT_ONCE = 256  # a whole number of words, when transposed


def pack(members: Bools) -> Bits:
    packed = np.zeros((len(members), -(-members.shape[1] // 64) * 8), np.uint8)
    packed[:, : -(-members.shape[1] // 8)] = np.packbits(members, axis=1, bitorder="little")
    return packed.view(np.uint64)


def unpack(sets: Bits, n_elements: int) -> Bools:
    members = np.unpackbits(sets.view(np.uint8), axis=1, count=n_elements, bitorder="little")
    return members.view(bool)


def sizes(sets: Bits) -> Ints:
    return np.asarray(np.bitwise_count(sets).sum(axis=1, dtype=np.int64))


def blocks(n_sets: int) -> Iterable[slice]:
    """Slices of a family that are small enough to unpack."""
    return batches(n_sets, _SETS_AT_ONCE)


def transposed(sets: Bits, n_elements: int) -> Bits:
    """For each element, the set of the sets that hold it."""
    return np.hstack([pack(unpack(sets[block], n_elements).T) for block in blocks(len(sets))])


def undominated(sets: Bits, holders: Bits, prefer_larger: bool) -> Bools:
    """The sets that remain when, of any two that are nested, only the preferred one stays.

    `holders` is the transpose of `sets`. An empty set never stays.
    """
    stays = sizes(sets) > 0
    rarest_first = np.argsort(sizes(holders), kind="stable")
    order = np.arange(len(sets))[::-1].copy() if prefer_larger else np.arange(len(sets))
    for block in blocks(len(sets)):
        _drop_nested(sets, holders, rarest_first, order[block], prefer_larger, stays)
    return stays


def _drop_nested_in_numpy(
    sets: Bits, holders: Bits, rarest_first: Ints, turn: Ints, prefer_larger: bool, stays: Bools
) -> None:
    lacking = np.ascontiguousarray(~sets.T)
    for inner in turn:
        if stays[inner]:
            is_outer = stays & ~(sets[inner, :, None] & lacking).any(axis=0)
            is_outer[inner] = False
            if prefer_larger:
                stays[inner] = not is_outer.any()
            else:
                stays[is_outer] = False


@tiered(0.6, lambda sets, *rest: 1e-6 * len(sets) * len(rest[2]), _drop_nested_in_numpy)
def _drop_nested(
    sets: Bits, holders: Bits, rarest_first: Ints, turn: Ints, prefer_larger: bool, stays: Bools
) -> None:
    for inner in turn:
        if not stays[inner]:
            continue
        # Any set that contains this one holds its rarest element.
        at = 0
        while not _has(sets[inner], rarest_first[at]):
            at += 1
        holding = holders[rarest_first[at]]
        for outer in range(len(sets)):
            is_candidate = _has(holding, outer) and stays[outer] and outer != inner
            if is_candidate and _is_subset(sets[inner], sets[outer]):
                stays[inner if prefer_larger else outer] = False
                if prefer_larger:
                    break


@inline
def _has(words: Array, element: int) -> bool:
    return bool((words[element >> 6] >> np.uint64(element & 63)) & np.uint64(1))


@inline
def _is_subset(inner: Array, outer: Array) -> bool:
    at = 0
    while at < len(inner) and not inner[at] & ~outer[at]:
        at += 1
    return at == len(inner)
