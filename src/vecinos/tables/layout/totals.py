"""Rows that sum or average others, which their numbers must bear out.

They are known in four ways: a foot of named statistics, an outline of unnamed subtotals, a label
such as Total, or a first or last row that sums all the others. The less a name tells, the more the
numbers must.
"""

import re
from collections.abc import Callable, Iterable
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from vecinos.runtime.arrays import Bools, Floats
from vecinos.runtime.errors import InputError
from vecinos.tables.formats.grid import CellGrid, Integers
from vecinos.tables.layout.rows import Body
from vecinos.tables.values.numbers import bare_numbers, common_unit, decimal_shown, read_numbers
from vecinos.tables.wording import either, quote

_WORD = (
    r"(?:sub-? ?|zwischen|gesamt)?(?:tota(?:l|ls|le|les|is|ux|al)|suma?|summe|gesamt|insgesamt"
    r"|ergebnis|итого?|toplam|razem|[合小总総集][计計])"
)
_TOTAL = rf"(?i)(?:^|[\W_]){_WORD}(?:$|[\W_])|\saverage\W*$"
_BARE_TOTAL = rf"(?i)^\W*(?:grand? )?{_WORD}(?: general)?\W*$"
_EVERYONE = r"(?i)^\W*(?:all|overall|both sexes|tod[oa]s|ambos sexos)\W*$"
_AVERAGE = r"(?i)^\s*(?:promedio|media|average|avg|mean)\b"
_STATISTICS: dict[str, Callable[[Floats], float]] = {
    r"total|sum|suma": np.nansum,
    r"(?:mean|average|avg|media|promedio|mittelwert|moyenne)(?: \w+)?": np.nanmean,
    r"median|mediana": np.nanmedian,
    r"m[ií]n(?:imum|imo)?": np.nanmin,
    r"m[aá]x(?:imum|imo)?": np.nanmax,
}
_SPREAD = r"n|count|cv|s\.?[de]\.?m?|d\.?[et]|st(?:an)?d.*|varian\w+|desv.*"
_STATISTIC = rf"(?i)^\W*(?:{'|'.join(_STATISTICS)}|{_SPREAD})\W*$"
_SUMMING = r"(?i)^=\s*(?:sum|subtotal|average)\("  # a formula that was saved with no value
_ROWS_SAMPLED = 9

# What counts as evidence, in all four ways. The size of a number is in units of its last digit.
_SMALL_COUNT = 3  # up to this size, a flag or a count equals some sum by chance
_ONE_DIGIT = 10  # and up to this one, some mean or half a sum
_LONG_SUM = 500  # from this value on, one exact sum that is not round is enough
_FEWEST_TERMS = 3  # of a sum or a statistic
_FEWEST_BESIDE_A_FULL_ROW = 5  # since it looks like a record
_SMALLEST_OUTLINE = 7  # rows: two groups of two, their subtotals and the total


class _Numbers(NamedTuple):
    """Numbers as they were written, with NaN for any other cell."""

    values: Floats
    slack: Floats  # half the last digit of each

    def take(self, rows: Integers | int) -> "_Numbers":
        return _Numbers(self.values[rows], self.slack[rows])

    def exceed(self, size: int) -> Bools:
        return np.abs(self.values) > 2 * size * self.slack

    def equal(self, other: Floats | float) -> Bools:
        return np.abs(self.values - other) <= self.slack

    def equal_sums(self, sums: Floats | float, n_terms: Floats | int) -> Bools:
        """Each term may be rounded, where that is small beside the total."""
        sizes = np.abs(self.values)
        rounding = np.minimum(2 * self.slack * np.sqrt(n_terms), 0.002 * sizes)
        return np.abs(self.values - sums) <= np.maximum(self.slack, rounding) + 1e-9 * sizes


def total_rows(grid: CellGrid, body: Body, skip_totals: bool, is_new: bool) -> Integers:
    """The positions of subtotals and totals. With `skip_totals`, a name is enough."""
    if summary := _summary_rows(grid, body):
        height = len(grid.lines) - summary
        above = total_rows(grid[:height], body, skip_totals, is_new)
        return np.append(above, np.arange(height, len(grid.lines)))
    if len(outline := _outline_rows(grid, body)):
        return outline
    is_total = _labeled_totals(grid, body, skip_totals)
    for row in len(is_total) - 1, 0:
        is_total[row] |= _sums_all_others(grid, body, row, is_total, is_new)
    return np.flatnonzero(is_total)


def _summary_rows(grid: CellGrid, body: Body) -> int:
    """How many rows at the foot have the names of statistics, if one of them bears its name out.

    A pivot table's margin is known by its column, since it sums up other rows than those shown.
    """
    foot = grid.cells[:, body.used[0]].tail(_ROWS_SAMPLED)
    if foot[-1] == "All" == body.rows[0].cells[body.used[-1]]:
        return 1
    is_named = foot.str.contains(_STATISTIC).fill_null(False) & foot.is_unique()
    size = int(is_named.reverse().cum_min().sum())
    if size < 2 or len(grid.lines) < size + _FEWEST_TERMS:
        return 0
    columns = [_read(grid, at) for at in body.measured]
    columns = [x for x in columns if not np.isnan(x.values[:-size]).all()]
    for row, (pattern, statistic) in product(range(-size, 0), _STATISTICS.items()):
        if re.fullmatch(rf"(?i)\W*(?:{pattern})\W*", foot[row]):
            agree = [x.take(row).equal(statistic(x.values[:-size])) for x in columns]
            if 2 * sum(agree) > len(agree):
                return size
    return 0


def _outline_rows(grid: CellGrid, body: Body) -> Integers:
    """A last row that sums the records, which the subtotals of their groups sum again."""
    height, places = len(grid.lines), [*body.measured][-_ROWS_SAMPLED:]
    none = np.empty(0, np.int64)
    if height < _SMALLEST_OUTLINE:
        return none
    shares = _shares_of_a_sample(grid, height - 1, np.arange(height - 1), places)
    columns = []
    for column in (_read(grid, at) for at, share in shares.items() if share >= 0.49):
        last, half = column.take(-1), np.nansum(column.values[:-1]) / 2
        if last.exceed(_ONE_DIGIT) and last.equal_sums(half, height):
            columns.append(column)
    if not columns:
        return none
    numbers = _Numbers(*np.nan_to_num(np.transpose(columns, (1, 2, 0))))
    for rows in np.arange(height - 1), np.arange(height - 1)[::-1]:  # below or above their groups
        subtotals, total, size = [], np.zeros(len(columns)), 0
        for row in rows:
            if size and numbers.take(row).equal_sums(total, size).all():
                subtotals.append(row)
                total, size = np.zeros(len(columns)), 0
            else:
                total, size = total + numbers.values[row], size + 1
        if size == 0 and 1 < len(subtotals) < (height - 1) / 2:
            return np.sort([*subtotals, height - 1])
    return none


def _labeled_totals(grid: CellGrid, body: Body, skip_totals: bool) -> Bools:
    """The rows that have a total's name, and numbers that bear it out."""
    # Among numbers, a label stands at the left.
    worded = [at for at in body.used if at not in body.measured or at == body.used[0]]
    labels = {at: _labels(grid.cells[:, at], at in body.measured, at == worded[0]) for at in worded}
    found: Bools = np.logical_or.reduce([*labels.values()])
    if found.all():
        return ~found
    if skip_totals or not found.any():
        return found
    labeled = _LabeledRows(grid, body, labels)
    found[labeled.rows] = is_total = labeled.sum_up()
    for row in labeled.doubtful(is_total).tolist():
        label = next(grid.cells[row, at] for at in worded if labels[at][row])
        raise InputError(
            f"line {grid.lines[row]}: {quote(label)} may be a total, but its numbers are not "
            "the sums of other rows; say whether it is one with ",
            either("skip_totals", True, False),
        )
    return found


def _labels(cells: pl.Series, is_measured: bool, is_first: bool) -> Bools:
    """The cells that may name a total."""
    words = (cells.filter(cells.str.contains(r"^\W*\pL")) if is_measured else cells).unique()
    wanted = words.filter(words.str.contains(f"{_TOTAL}|{_EVERYONE}")).to_list()
    # Average is also a common category, so it counts only at the left of the foot, and once.
    at_foot = cells.tail(2).filter(cells.tail(2).str.contains(_AVERAGE))
    wanted += [label for label in at_foot if is_first and (cells == label).sum() == 1]
    return cells.is_in(wanted).fill_null(False).to_numpy() if wanted else np.zeros(len(cells), bool)


class _LabeledRows:
    """The rows that have a total's name in some column of `labels`, beside all the numbers."""

    def __init__(self, grid: CellGrid, body: Body, labels: dict[int, Bools]) -> None:
        self.grid, self.labels = grid, labels
        self.is_labeled = np.logical_or.reduce([*labels.values()])
        self.rows = np.flatnonzero(self.is_labeled)
        self.is_bare = self._are_called(_BARE_TOTAL)
        self.columns = [_read(grid, at) for at in body.measured]

    def sum_up(self) -> Bools:
        """Which of them sum the records above them, below, of their group, or all."""
        rows, is_bare, height = self.rows, self.is_bare, len(self.is_labeled)
        # A run of such rows, as a total and then an average, shares its neighbours.
        begins_run = np.diff(rows, prepend=-2) > 1
        runs, starts, top = np.cumsum(begins_run) - 1, rows[begins_run], np.zeros_like(rows)
        above, below = np.append(0, starts)[runs], np.append(starts, height)[runs + 1]
        spans = (above, rows), (rows, below), (top, rows), (top, top + height)
        groupings = self._groupings()
        # A lone Total Recall may equal a mean or a short sum by chance, but not the sum of all.
        is_lone = len(rows) == 1 and not is_bare[0] and self._are_called(_TOTAL)[0]
        filled, agreeing = np.zeros(len(rows)), np.zeros((len(spans) + 1, len(rows)))
        for column in self.columns:
            is_record = ~(self.is_labeled | np.isnan(column.values))
            terms = np.array([np.where(is_record, column.values, 0), is_record])
            running = np.pad(terms.cumsum(axis=1), [(0, 0), (1, 0)])
            by_group = np.zeros((2, len(rows)))
            for some, groups in groupings:
                by_group[:, some] = [np.bincount(groups, x)[groups[rows[some]]] for x in terms]
            sums = [running[:, end] - running[:, start] for start, end in spans]
            own = column.take(rows)
            is_telling = own.exceed(_SMALL_COUNT) | (is_bare & (own.values > terms[0].max()))
            filled += is_telling
            for agrees, (total, size) in zip(agreeing, [*sums, by_group], strict=True):
                is_mean = (size > 1) & own.equal(total / size.clip(1)) & own.exceed(_ONE_DIGIT)
                is_sum = own.equal_sums(total, size)
                fits = is_sum & (size == is_record.sum()) if is_lone else is_sum | is_mean
                agrees += fits & is_telling
        is_total = 2 * agreeing.max(axis=0) >= filled.clip(1)
        for cells in self.grid.cells[rows] if self.grid.sheet else ():
            is_total |= cells.str.contains(_SUMMING).fill_null(False).to_numpy()
        # A few rows of a class called Total may add up by chance.
        is_common = 3 * is_total.sum() >= 2 * np.count_nonzero(is_total | (filled > 0))
        return np.asarray((is_total | (filled == 0)) & is_common & is_total.any())

    def doubtful(self, is_total: Bools) -> Integers:
        """The rows called just Total that add up to nothing, and yet do not look like records."""
        rows, is_bare = self.rows[~is_total], self.is_bare[~is_total]
        larger, filled = np.zeros((2, len(rows)))
        for values, _ in self.columns:
            larger += values[rows] > np.nanmax(values[~self.is_labeled], initial=0)
            filled += ~np.isnan(values[rows])
        stands_out = 2 * larger > filled
        for cells in self.grid.cells:  # So does a row that lacks a cell which every record has.
            is_empty = cells.is_null().to_numpy()
            stands_out |= is_empty[rows] & ~is_empty[~self.is_labeled].any()
        # Where few of many stand out, Total is a name or a class.
        is_usual = 2 * stands_out[is_bare].sum() > is_bare.sum()
        is_doubtful = is_bare & (filled > 0) & (is_total.any() | (stands_out & is_usual))
        return np.compress(is_doubtful, rows)

    def _are_called(self, pattern: str) -> Bools:
        found = (
            self.grid.cells[:, at].gather(self.rows).str.contains(pattern) for at in self.labels
        )
        return np.asarray(np.any([cells.fill_null(False).to_numpy() for cells in found], axis=0))

    def _groupings(self) -> list[tuple[Bools, Integers]]:
        """For the rows with labels in the same columns, everyone's group by the other columns."""
        cells, rows, labels, groupings = self.grid.cells, self.rows, self.labels, []
        patterns = np.column_stack([is_label[rows] for is_label in labels.values()])
        for pattern in np.unique(patterns, axis=0):
            some = (patterns == pattern).all(axis=1)
            keys = [cells[:, at] for at, has in zip(labels, pattern, strict=True) if not has]
            if keys := [key for key in keys if key.gather(rows[some]).count()]:
                groups = pl.DataFrame(keys).select(pl.struct(pl.all()).rank("dense")).to_series()
                groupings.append((some, groups.to_numpy().astype(np.int64)))
        return groupings


def _sums_all_others(grid: CellGrid, body: Body, row: int, is_total: Bools, is_new: bool) -> bool:
    """Whether most of a row's numbers are the sums of their columns, whatever it is called."""
    others = ~is_total
    others[row] = False
    cells = grid.cells.row(row)
    places = [at for at in body.measured if cells[at]]
    is_full = sum(map(bool, cells)) == len(body.used)
    fewest = _FEWEST_BESIDE_A_FULL_ROW if is_full else _FEWEST_TERMS
    if len(body.used) == 1 or others.sum() < fewest:
        return False
    sampled = _shares_of_a_sample(grid, row, np.flatnonzero(others), places[:_ROWS_SAMPLED])
    large = [at for at, share in sampled.items() if share >= 0.99]
    if not large or 2 * len(large) < len(sampled):
        return False
    agreeing, is_unmistakable = 0, False
    for column in (_read(grid, at) for at in large):
        own, terms = column.take(row), column.values[others & ~np.isnan(column.values)]
        is_telling = np.count_nonzero(terms > 0) >= _FEWEST_TERMS and own.exceed(_SMALL_COUNT)
        if is_telling and (terms >= 0).all() and own.equal_sums(terms.sum(), len(terms)):
            agreeing += 1
            is_long = own.values >= _LONG_SUM and own.values % 50 != 0
            is_unmistakable |= bool(is_long and own.equal(terms.sum()))
    # One column may agree by chance, unless its sum is long or the row has nothing else.
    is_named = any(cells[at] for at in body.used if at not in body.measured)
    has_nothing_else = not (is_named or is_new) and len(sampled) == 1
    is_enough = agreeing > 1 or is_unmistakable or (agreeing == 1 and has_nothing_else)
    return is_enough and 2 * agreeing >= len(sampled)


def _shares_of_a_sample(
    grid: CellGrid, row: int, others: Integers, places: Iterable[int]
) -> dict[int, float]:
    """Each number of a row over the sum of a few others, or 0 if that sum is not positive.

    This rules a total out in most tables, without reading whole columns.
    """
    sample, shares = grid[np.append(others[:_ROWS_SAMPLED], row)], {}
    for at in places:
        *terms, own = _read(sample, at).values.tolist()
        if not np.isnan(own):
            total = float(np.nansum(terms))
            shares[at] = own / total if total > 0 else 0.0
    return shares


def _read(grid: CellGrid, at: int) -> _Numbers:
    cells = grid.cells[:, at].str.strip_chars()
    shown = grid.dialect.decimal or decimal_shown(cells.head(999))
    decimal = shown or grid.dialect.likely_decimal or ","
    numbers = bare_numbers(cells, decimal)
    if numbers.null_count() > cells.null_count():
        numbers = read_numbers(cells, decimal, common_unit(cells.head(999)))
    decimals = cells.str.extract(rf"[{decimal}](\d+)\D*$").str.len_chars().fill_null(0)
    return _Numbers(numbers.to_numpy(), 0.5 * 0.1 ** decimals.to_numpy())
