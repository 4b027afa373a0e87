"""From a text to its words, and from a word to its character n-grams."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

_SIZES = (2, 3, 4)
_WORD_OR_SIGN = re.compile(r"\w+|[^\w\s]")
_ACCENTS = re.compile("[\u0300-\u036f]")
# Accents, but for the breve of the Cyrillic short I; and the characters that only guide layout.
_IGNORED = re.compile(
    "[\u0300-\u036f](?<!\u0438\u0306)"
    "|[\xad\u0640\u200c-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef]"
)
# Hebrew's and Arabic's, which most writers leave out.
_VOWEL_POINTS = re.compile("[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u0652\u0670]")
_UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Myanmar, Khmer
    "\u1950-\u19df\u1a00-\u1aaf\u1b00-\u1b7f\ua980-\ua9ff\uaa60-\uaadf"  # Tai, Balinese, Javanese
    "\u3005-\ua4cf\uf900-\ufaff\U00020000-\U0003ffff"  # Chinese, Japanese, Yi
    "\uac00-\ud7af"  # Hangul, whose particles join their words
)
_UNSPACED_LETTER = re.compile(f"[{_UNSPACED}]")


class Tokenizer(NamedTuple):
    words: Callable[[str], list[str]]
    ngrams: Callable[[str], list[str]]


def words_of(text: str) -> list[str]:
    """The words and signs of a text, in lower case and without accents. Other marks stay.

    In a script without spaces, a word is a whole run of letters.
    """
    if text.isascii():
        return _WORD_OR_SIGN.findall(text.lower())
    plain = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())
    return _word_pattern().findall(unicodedata.normalize("NFC", plain))


@cache
def _word_pattern() -> re.Pattern[str]:
    """`re` has no class for combining marks, and its `\\w` leaves them out."""
    marks = "".join(c for c in map(chr, range(0x20000)) if unicodedata.category(c)[0] == "M")
    letters = rf"(?=\w)[{_UNSPACED}]", rf"[^\W{_UNSPACED}]+"
    words = (f"(?:{letter}[{marks}]*)+" for letter in letters)
    return re.compile("|".join([*words, r"[^\w\s\u200b]"]))


def terms_of(text: str) -> set[str]:
    """The distinct words, less signs. A script without spaces gives pairs of letters instead."""
    words = {word for word in words_of(text) if word[0].isalnum()}
    runs = set() if text.isascii() else {*filter(_UNSPACED_LETTER.match, words)}
    return words - runs | {run[at : at + 2] for run in runs for at in range(max(1, len(run) - 1))}


def ngrams_of(word: str) -> list[str]:
    """A word's n-grams. Vowel points count in the whole word alone; unspaced letters, singly."""
    bare = _VOWEL_POINTS.sub("", word)
    pointed = [] if bare == word else [f" {word} "]
    return _stretches(bare) + pointed + _UNSPACED_LETTER.findall(word)


def _stretches(word: str) -> list[str]:
    """The short stretches of a word, and the whole of it. Spaces mark where it starts and ends."""
    word = f" {word} "
    stretches = [word[at : at + size] for size in _SIZES for at in range(len(word) - size + 1)]
    return stretches if len(word) <= _SIZES[-1] else [*stretches, word]


def _words_split_at_marks(text: str) -> list[str]:
    return _WORD_OR_SIGN.findall(_ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))


# A saved encoder keeps the version that it learnt with, so none of these may ever change. Nor may
# `terms_of`.
TOKENIZERS = {1: Tokenizer(_words_split_at_marks, _stretches), 2: Tokenizer(words_of, ngrams_of)}
