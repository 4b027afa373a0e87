"""The library's warnings and refusals that the page has words of its own for, in each language."""

import re

from vecinos.explore.questions import Answer

_PATTERNS = {
    "lost_classes": r"\w+ keeps no row of (?:class|the classes) (?P<classes>.*)\. Use protect",
    "nothing_kept": r"\w+ would keep no row",
    "small_blocks": r"Multiedit stopped early with (?P<n>\d+) rows.* need (?P<least>\d+) each",
    "few_places": r"Number of distinct clusters .* X has only (?P<n>\d+) distinct rows",
    "nothing_rejected": r"\w+ rejects nothing",
    "nothing_balanced": r"class_weight cannot change the vote",
    "flat_shares": r"min_share may reject nearly every query",
    "zero_weights": r"feature_weights are all 0",
    "no_majority": r"min_votes must be a majority .* from (?P<least>\d+) to (?P<k>\d+)",
    "one_block": r"n_blocks must be at least 2",
    "many_blocks": r"n_blocks=(?P<blocks>\d+) needs as many rows, but n_samples=(?P<n>\d+)",
    "not_from_hart": r"n_neighbors=\d+ needs start='all'",
    "not_a_count": r"\w+ must be an integer of at least 1, not (?P<value>.*)\.",
    "not_votes": r"\w+ must be .*integer from 0 to n_neighbors.* not (?P<value>.*)\.",
    "not_a_share": r"\w+ must be a number from 0 to 1, not (?P<value>.*)\.",
    "negative": r"\w+ must be a number, 0 or more, not (?P<value>.*)\.",
}


def as_problem(message: str, otherwise: str) -> Answer:
    """The key of the page's words, and their values. Any other message stays as a `detail`."""
    for problem, pattern in _PATTERNS.items():
        if found := re.match(pattern, message):
            return {"problem": problem, **found.groupdict()}
    return {"problem": otherwise, "detail": message}
