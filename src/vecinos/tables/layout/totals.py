"""Rows that sum or average others, which their numbers must bear out.

They are known in four ways: a foot of named statistics, an outline of unnamed subtotals, a label
such as Total, or a first or last row that sums all the others. The less a name tells, the more the
numbers must.
"""

import re
from collections.abc import Callable, Iterable
from itertools import product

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
_FEWEST_ROWS = 5  # with fewer beside it, a full row may be their sum by chance
_ROWS_SAMPLED = 9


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
    if size < 2 or len(grid.lines) < size + 3:
        return 0
    columns = [_read(grid, at) for at in body.measured]
    columns = [(x, slack) for x, slack in columns if not np.isnan(x[:-size]).all()]
    for row, (pattern, statistic) in product(range(-size, 0), _STATISTICS.items()):
        if re.fullmatch(rf"(?i)\W*(?:{pattern})\W*", foot[row]):
            agree = [abs(x[row] - statistic(x[:-size])) <= slack[row] for x, slack in columns]
            if 2 * sum(agree) > len(agree):
                return size
    return 0


def _outline_rows(grid: CellGrid, body: Body) -> Integers:
    """A last row that sums the records, which the subtotals of their groups sum again."""
    height, places = len(grid.lines), [*body.measured][-_ROWS_SAMPLED:]
    none = np.empty(0, np.int64)
    if height < 2 * _FEWEST_ROWS - 3:
        return none
    shares = _shares_of_a_sample(grid, height - 1, np.arange(height - 1), places)
    large = [at for at, share in shares.items() if share >= 0.49]
    columns = []
    for cells, slack in (_read(grid, at) for at in large):
        x = np.nan_to_num(cells)
        if x[-1] > 20 * slack[-1] and _is_sum(x[-1], x[:-1].sum() / 2, slack[-1], height):
            columns.append((x, slack))
    if not columns:
        return none
    values, slacks = np.transpose(columns, (1, 2, 0))
    for rows in np.arange(height - 1), np.arange(height - 1)[::-1]:  # below or above their groups
        subtotals, total, size = [], np.zeros(len(columns)), 0
        for row in rows:
            if size and _is_sum(values[row], total, slacks[row], size).all():
                subtotals.append(row)
                total, size = np.zeros(len(columns)), 0
            else:
                total, size = total + values[row], size + 1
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
    labeled = _LabeledRows(grid, body, labels, found.copy())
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

    def __init__(
        self, grid: CellGrid, body: Body, labels: dict[int, Bools], is_labeled: Bools
    ) -> None:
        self.grid, self.labels, self.is_labeled = grid, labels, is_labeled
        self.rows = np.flatnonzero(is_labeled)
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
        for values, slack in self.columns:
            is_record = ~(self.is_labeled | np.isnan(values))
            terms = np.array([np.where(is_record, values, 0), is_record])
            running = np.pad(terms.cumsum(axis=1), [(0, 0), (1, 0)])
            by_group = np.zeros((2, len(rows)))
            for some, groups in groupings:
                by_group[:, some] = [np.bincount(groups, x)[groups[rows[some]]] for x in terms]
            sums = [running[:, end] - running[:, start] for start, end in spans]
            own, own_slack = values[rows], slack[rows]
            # Flags and small counts agree by chance.
            is_telling = (np.abs(own) > 6 * own_slack) | (is_bare & (own > terms[0].max()))
            filled += is_telling
            for agrees, (total, size) in zip(agreeing, [*sums, by_group], strict=True):
                is_mean = (size > 1) & (np.abs(own - total / size.clip(1)) <= own_slack)
                is_mean &= np.abs(own) > 20 * own_slack
                is_sum = _is_sum(own, total, own_slack, size)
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


def _is_sum(own: Floats, total: Floats, slack: Floats, size: Floats | int) -> Bools:
    """Each term may be rounded, where that is small beside the total."""
    rounding = np.maximum(slack, np.minimum(2 * slack * np.sqrt(size), 0.002 * np.abs(own)))
    return np.asarray(np.abs(own - total) <= rounding + 1e-9 * np.abs(own))


def _sums_all_others(grid: CellGrid, body: Body, row: int, is_total: Bools, is_new: bool) -> bool:
    """Whether most of a row's numbers are the sums of their columns, whatever it is called."""
    others = ~is_total
    others[row] = False
    cells = grid.cells.row(row)
    places = [at for at in body.measured if cells[at]]
    is_full = sum(map(bool, cells)) == len(body.used)
    if len(body.used) == 1 or others.sum() < (_FEWEST_ROWS if is_full else 3):
        return False
    sampled = _shares_of_a_sample(grid, row, np.flatnonzero(others), places[:_ROWS_SAMPLED])
    large = [at for at, share in sampled.items() if share >= 0.99]
    if not large or 2 * len(large) < len(sampled):
        return False
    agreeing, is_unmistakable = 0, False
    for values, slack in (_read(grid, at) for at in large):
        own, parts = values[row], values[others & ~np.isnan(values)]
        is_sum = _is_sum(own, parts.sum(), slack[row], len(parts))
        is_telling = np.count_nonzero(parts > 0) >= 3 and own > 6 * slack[row]
        if is_sum and is_telling and (parts >= 0).all():
            agreeing += 1
            has_digits = own >= 500 and own % 50 != 0
            is_unmistakable |= has_digits and abs(own - parts.sum()) <= slack[row]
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
        *parts, own = _read(sample, at)[0].tolist()
        if not np.isnan(own):
            total = float(np.nansum(parts))
            shares[at] = own / total if total > 0 else 0.0
    return shares


def _read(grid: CellGrid, at: int) -> tuple[Floats, Floats]:
    """A column's numbers, and half the last digit of each."""
    cells = grid.cells[:, at].str.strip_chars()
    shown = grid.dialect.decimal or decimal_shown(cells.head(999))
    decimal = shown or grid.dialect.likely_decimal or ","
    numbers = bare_numbers(cells, decimal)
    if numbers.null_count() > cells.null_count():
        numbers = read_numbers(cells, decimal, common_unit(cells.head(999)))
    decimals = cells.str.extract(rf"[{decimal}](\d+)\D*$").str.len_chars().fill_null(0)
    return numbers.to_numpy(), 0.5 * 0.1 ** decimals.to_numpy()
