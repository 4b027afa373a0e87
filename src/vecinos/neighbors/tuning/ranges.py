"""A range around each predicted number, which is wider where the neighbours disagree."""

import math
from typing import NamedTuple, Self

import numpy as np

from vecinos.runtime.arrays import Floats

COVERAGE = 0.9


class Ranges(NamedTuple):
    """The jackknife form of locally weighted conformal prediction (Lei et al. 2018).

    Training rows are predicted by the others, and each error is divided by its neighbours' spread.
    A range is the multiple of that spread which holds nine in ten of them.
    """

    floor: float  # added to each spread, since a few neighbours may agree by luck
    multiple: float
    least: float

    @classmethod
    def holding(cls, errors: Floats, spreads: Floats, targets: Floats) -> Self:
        floor = float(errors.mean()) or 1.0
        ratios = np.sort(errors / (floor + spreads))
        multiple = ratios[min(math.ceil(COVERAGE * (len(ratios) + 1)), len(ratios)) - 1]
        return cls(floor, float(multiple), 0.0 if targets.min() >= 0 else -math.inf)

    def around(self, predicted: Floats, spreads: Floats) -> Floats:
        """The low and the high end (queries, 2)."""
        margins = self.multiple * (self.floor + spreads)
        return np.column_stack([(predicted - margins).clip(self.least), predicted + margins])
