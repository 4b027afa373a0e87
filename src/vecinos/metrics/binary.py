"""SciPy's distances between rows of flags, in which any value but 0 is true."""

from vecinos.metrics.external import ScipyMetric
from vecinos.runtime.arrays import Array


class BinaryMetric(ScipyMetric):
    measures_numbers = False

    def _converted(self, rows: Array) -> Array:
        return rows.astype(bool)

    def mean(self, rows: Array) -> None:
        return None


class Dice(BinaryMetric):
    name = "dice"


class Jaccard(BinaryMetric):
    name = "jaccard"


class RogersTanimoto(BinaryMetric):
    name, aliases = "rogerstanimoto", ("sokalmichener",)


class RussellRao(BinaryMetric):
    name = "russellrao"


class SokalSneath(BinaryMetric):
    name = "sokalsneath"


class Yule(BinaryMetric):
    name = "yule"
