"""Checks that a panel's prices, earnings and book values are per share and in one unit."""

from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np
import pandas as pd

from erclab.analysis.datasets.panel_checks import CENTS, PER_SHARE, PER_SHARE_COLUMNS, TOTAL
from erclab.analysis.datasets.panel_validator import (
    MIN_ROW_COUNT,
    PanelValidator,
    compute_log_sizes,
    get_previous_rows,
)
from erclab.analysis.datasets.roles import RATIOS

type Units = Mapping[str, str]

# The median sizes in US panels, relative to the price.
_USUAL_LOG_SIZES = pd.Series(np.log([1, 0.055, 0.45]), PER_SHARE_COLUMNS)
_RATIOS = (RATIOS["eps_to_price"], RATIOS["bvps_to_price"])
_SHARES_SCALES = (1.0, 1e-3, 1e3, 1e-6, 1e6, 1e-9, 1e9)
# The elasticity with respect to the share count is about 1 for a total, and 0 to 0.3 per share.
_TOTAL_ELASTICITY = 0.7
# The interquartile range of a log ratio is about 1.2, and 4.6 if half of the rows are in cents.
_MIXTURE_SPREAD = 3.2
_MIN_YEARLY_JUMP, _MIN_JUMP_FIRM_COUNT = 7, 10
_ROW_FACTOR, _MIDPOINT_FACTOR = 15, 10
# Relative to the year's lower quartile. Real growth stocks have extreme ratios and high prices.
_LARGE_LOG_SIZES = pd.Series(np.log([35, 10, 10]), PER_SHARE_COLUMNS)
_MAX_ROW_FRACTION, _MAX_SMALL_VALUE_FRACTION, _MIN_MIXTURE_COUNT = 0.03, 0.15, 10


def convert_stated_units(validator: PanelValidator) -> None:
    """Convert the columns whose unit the user has stated."""
    checks = validator.checks
    units = {column: getattr(checks, f"{column}_unit") for column in PER_SHARE_COLUMNS}
    validator.ledger.assign(**_convert_columns(validator.rows, units, checks.shares_scale))
    for column, unit in units.items():
        if unit != PER_SHARE:
            divisor = "100" if unit == CENTS else "the shares"
            validator.add_note(f"The {validator.describe_column(column)} was divided by {divisor}.")
    if checks.price_scale != 1:
        validator.ledger.assign(price=validator.rows["price"] * checks.price_scale)
        validator.add_note(f"The prices were multiplied by {checks.price_scale:g}.")


def check_yearly_units(validator: PanelValidator) -> None:
    """Find columns that jump by a power of 10 in most firms at once.

    Such columns are converted even if the panel is refused, so that later checks do not repeat it.
    """
    if validator.checks.mixed_units == "keep":
        return
    rows = validator.rows
    columns = [column for column in (*PER_SHARE_COLUMNS, "shares", "assets") if column in rows]
    sizes = rows[["firm", "year"]].join(rows[columns].apply(compute_log_sizes))
    by_year = (sizes[columns] - get_previous_rows(sizes, columns)).groupby(rows["year"])
    jumps = by_year.median().where(by_year.count() >= _MIN_JUMP_FIRM_COUNT)
    exponents = (
        (jumps / np.log(10)).round().where(jumps.abs() > np.log(_MIN_YEARLY_JUMP), 0).cumsum()
    )
    if not exponents.any(axis=None):
        return
    exponents -= exponents.min()
    row_exponents = exponents.reindex(rows["year"]).set_axis(rows.index).fillna(0)
    # Of the units that a column has, take the one that fits the other columns.
    lowest = sizes[list(PER_SHARE_COLUMNS)] - np.log(10) * row_exponents[list(PER_SHARE_COLUMNS)]
    medians = _compute_relative_sizes(lowest)
    choices = product(*(sorted(set(exponents[column])) for column in PER_SHARE_COLUMNS))
    best = min(choices, key=lambda choice: _compute_misfit(medians + np.log(10) * np.array(choice)))
    offsets = pd.Series(best, PER_SHARE_COLUMNS).reindex(columns, fill_value=0)
    for column in exponents.columns[exponents.any()]:
        factors = 10 ** (exponents[column] - offsets[column])
        validator.ledger.assign(**{column: rows[column] / rows["year"].map(factors).fillna(1)})
        factors = factors[factors.index.isin(rows["year"][rows[column].notna()])]
        changes = " and ".join(
            f"{factor:,g} times the usual size in {_format_years(years)}"
            for factor, years in factors.index.groupby(factors).items()
            if factor != 1
        )
        cause = f"The {validator.describe_column(column)} is about {changes}"
        if validator.checks.mixed_units == "convert":
            validator.add_note(f"{cause}, and was rescaled.")
        else:
            validator.add_problem(
                f"{cause}, so its unit changes.",
                f"Set {validator.format_options(mixed_units='convert')} to rescale those years, or "
                f"{validator.format_options(mixed_units='keep')} if they are right.",
            )


def check_column_units(validator: PanelValidator) -> bool:
    """Find whole columns in cents, in another currency, or that are totals.

    A column is converted to its probable unit, so that later checks do not repeat the problem.

    Returns
    -------
    bool
        Whether the rows can now be checked against the usual proportions.
    """
    rows = validator.rows
    sizes = rows[[*PER_SHARE_COLUMNS, "shares"]].apply(compute_log_sizes).dropna()
    if not validator.checks.check_units or len(sizes) < MIN_ROW_COUNT:
        return False
    medians, totals = _compute_relative_sizes(sizes), _list_totals(sizes)
    quartiles = _compute_log_ratios(sizes).quantile([0.25, 0.75])
    is_mixture = (quartiles.diff() > _MIXTURE_SPREAD).any(axis=None)  # left to `check_row_units`
    if not totals and (_is_plausible(medians) or is_mixture):
        return True
    cause = " and ".join(
        f"{validator.describe_column(column)} is typically {np.exp(medians[column]):.3g} times "
        f"{validator.describe_column('price')} (usually {np.exp(_USUAL_LOG_SIZES[column]):.2g})"
        for column in PER_SHARE_COLUMNS[1:]
    )
    if totals:
        names = " and ".join(map(validator.describe_column, totals))
        cause = (
            f"size of {names} is proportional to the number of shares, unlike a figure per share"
        )
    escape = f"If the figures are right, set {validator.format_options(check_units=False)}."
    _, units, shares_scale = min(_list_readings(sizes, totals), key=lambda reading: reading[0])
    converted = _convert_columns(rows, units, shares_scale)
    is_solved = _is_plausible(_compute_relative_sizes(converted.apply(compute_log_sizes).dropna()))
    options: dict[str, str | float] = {
        f"{column}_unit": unit for column, unit in units.items() if unit != PER_SHARE
    }
    is_stated = any(getattr(validator.checks, f"{c}_unit") != PER_SHARE for c in units)
    if is_solved and not is_stated:
        options |= {"shares_scale": shares_scale} if shares_scale != 1 else {}
        validator.add_problem(
            f"The {cause}.", f"Set {validator.format_options(**options)}. {escape}"
        )
        validator.ledger.assign(**converted)
        return True
    fix = "Check the columns, and give all three per share and in one currency"
    if not totals and (scale := estimate_accounts_scale(rows)) != 1:
        rescaled = _compute_relative_sizes(sizes.assign(price=sizes["price"] - np.log(scale)))
        option = validator.format_options(price_scale=validator.checks.price_scale / scale)
        if _is_plausible(rescaled):
            fix = f"Set {option}, or the exchange rate if the price is in another currency"
    validator.add_problem(
        f"The {cause}.", f"{fix}{', or check the units that you stated' * is_stated}. {escape}"
    )
    return False


def check_row_units(validator: PanelValidator) -> None:
    """Find rows in which one figure is about 100 times out of proportion to the two others.

    A few are dropped. Many show a second unit, such as some firms' prices in pence, which cannot be
    separated exactly: with ``implausible_rows="drop"``, every row that is nearer to it is dropped.
    """
    if (policy := validator.checks.implausible_rows) == "keep":
        return
    rows = validator.rows
    sizes = rows[list(PER_SHARE_COLUMNS)].apply(compute_log_sizes).dropna()
    years, is_profit = rows["year"][sizes.index], rows["eps"][sizes.index] > 0
    # The medians of the rows in the usual unit, however frequent a second one is.
    ratios = _compute_log_ratios(sizes)
    is_usual = (ratios - _USUAL_LOG_SIZES).abs() < np.log(_MIDPOINT_FACTOR)
    medians = ratios.where(is_usual).median().fillna(_USUAL_LOG_SIZES)
    deviations = sizes - medians
    is_large = sizes - sizes.groupby(years).transform("quantile", 0.25) > _LARGE_LOG_SIZES
    for column, sign in product(PER_SHARE_COLUMNS, (1, -1)):
        others = [other for other in PER_SHARE_COLUMNS if other != column]
        gaps = sign * deviations[others].rsub(deviations[column], axis=0)
        inflated = [column] if sign > 0 else others
        # Real losses can be many times the price, and real earnings or book values near zero.
        is_eligible = is_profit | ("eps" not in inflated)
        is_near_zero = sign < 0 and column != "price"
        is_extreme = (gaps.min(axis=1) > np.log(_ROW_FACTOR)) & is_eligible
        limit = _MAX_SMALL_VALUE_FRACTION if is_near_zero else _MAX_ROW_FRACTION
        counts = is_extreme.groupby(years).sum(), is_eligible.groupby(years).sum()
        is_mixture = any(
            np.any((count >= _MIN_MIXTURE_COUNT) & (count > limit * total))
            for count, total in (counts, (is_extreme.sum(), is_eligible.sum()))
        )
        description = f"far too {'large' if sign > 0 else 'small'} for {' and '.join(others)}"
        if not is_mixture:
            is_faulty = is_extreme & is_large[inflated].all(axis=1) & (not is_near_zero)
        else:
            midpoint = np.log(_MIDPOINT_FACTOR)
            is_faulty = (gaps.mean(axis=1) > midpoint) & (gaps.min(axis=1) > midpoint / 2)
            if policy is None:
                first = rows.loc[is_extreme.idxmax()]
                validator.add_problem(
                    f"In {is_extreme.sum():,} rows, such as firm {first['firm']} in "
                    f"{first['year']:.0f}, the {validator.describe_column(column)} is "
                    f"{description}, so those rows probably have another unit.",
                    f"Convert them, or set {validator.format_options(implausible_rows='drop')} to "
                    f"leave them out, or {validator.format_options(implausible_rows='keep')} if "
                    "they are right.",
                )
        is_faulty = is_faulty.reindex(rows.index, fill_value=False)
        validator.blank_cells(is_faulty, inflated, f"{column} {description}")


def estimate_accounts_scale(panel: pd.DataFrame) -> float:
    """Return the power of 10 that puts ``eps`` and ``bvps`` in the unit of ``price``.

    It is 1 if their ratios are plausible, or if there are too few priced rows to tell.
    """
    sizes = panel[list(PER_SHARE_COLUMNS)].apply(compute_log_sizes).dropna()
    if len(sizes) < MIN_ROW_COUNT or _is_plausible(medians := _compute_relative_sizes(sizes)):
        return 1.0
    gap = (_USUAL_LOG_SIZES - medians).drop("price").mean()
    return 10.0 ** round(gap / np.log(10))


def _convert_columns(rows: pd.DataFrame, units: Units, shares_scale: float) -> pd.DataFrame:
    divisors = {
        PER_SHARE: 1,
        CENTS: 100,
        TOTAL: shares_scale * rows["shares"].where(rows["shares"] > 0),
    }
    return pd.DataFrame({column: rows[column] / divisors[unit] for column, unit in units.items()})


def _compute_log_ratios(sizes: pd.DataFrame) -> pd.DataFrame:
    return sizes[list(PER_SHARE_COLUMNS)].sub(sizes["price"], axis=0)


def _compute_relative_sizes(sizes: pd.DataFrame) -> pd.Series:
    """Return the median log ratio of each per-share column to the price."""
    return _compute_log_ratios(sizes).median()


def _compute_misfit(medians: pd.Series) -> float:
    """Return how far the columns' median log sizes are from the usual proportions."""
    return round(float((medians - _USUAL_LOG_SIZES).std()), 9)


def _is_plausible(medians: pd.Series) -> bool:
    return all(
        ratio.typical_range[0] <= np.exp(medians[ratio.numerator]) <= ratio.typical_range[1]
        for ratio in _RATIOS
    )


def _list_totals(sizes: pd.DataFrame) -> list[str]:
    """List the columns that grow in proportion to the shares, from the extreme thirds of those."""
    low, high = sizes["shares"].quantile([1 / 3, 2 / 3])
    gaps = sizes[sizes["shares"] >= high].mean() - sizes[sizes["shares"] <= low].mean()
    # With few rows or similar share counts, chance alone would give a large elasticity.
    if gaps["shares"] * np.sqrt(len(sizes)) < 25:
        return []
    elasticities = gaps[list(PER_SHARE_COLUMNS)] / gaps["shares"]
    excess = elasticities - min(elasticities.min(), 0)
    return excess.index[excess > _TOTAL_ELASTICITY].tolist()


def _list_readings(sizes: pd.DataFrame, totals: list[str]) -> Iterator[tuple[float, Units, float]]:
    """Yield the misfit, the units and the scale of the shares of each possible reading."""
    is_total = pd.Series(PER_SHARE_COLUMNS, PER_SHARE_COLUMNS).isin(totals)
    medians = _compute_relative_sizes(sizes.assign(**sizes[totals].sub(sizes["shares"], axis=0)))
    choices = [[TOTAL] if column in totals else [PER_SHARE, CENTS] for column in PER_SHARE_COLUMNS]
    for shares_scale, units in product(_SHARES_SCALES if totals else [1.0], product(*choices)):
        is_cents = np.array(units) == CENTS
        divisors = np.log(shares_scale) * is_total + np.log(100) * is_cents
        # Of readings that fit about equally, prefer the one with fewer conversions.
        misfit = _compute_misfit(medians - divisors) + 0.2 * np.count_nonzero(divisors)
        yield misfit, dict(zip(PER_SHARE_COLUMNS, units, strict=True)), shares_scale


def _format_years(years: pd.Index) -> str:
    first, last = min(years), max(years)
    if len(years) > 2 and last - first + 1 == len(years):
        return f"{first:.0f} to {last:.0f}"
    return ", ".join(f"{year:.0f}" for year in years)
