"""The prices of many securities, in one sorted array that is searched by security and day."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from erclab.analysis.datasets.price_faults import (
    find_contradicted_returns,
    find_returns_in_other_units,
    find_spikes,
)
from erclab.analysis.samples.attrition import require_columns
from erclab.analysis.samples.timing import clock_times, day_numbers
from erclab.primitives.errors import InputError

# The smallest split that is told from a large dividend: 5 for 4, less a margin.
SMALLEST_SPLIT = np.log(1.2)
# A column that marks the prices for `PriceHistory.has_dividends_back`.
DIVIDENDS_BACK = "dividends_back"

_DAYS = 2**23
_VALUES = ("close", "adjusted_close", "return", "factor", "split", "applied_split", "shares")
_MIN_SPIKE_RATIO, _MIN_UNCONFIRMED_SPIKE_RATIO = 2.5, 1.25
_MAX_OTHER_UNIT_FRACTION = 0.05


@dataclass(frozen=True)
class PriceHistory:
    """Prices by row, sorted by security and day. An array that the data cannot give is None.

    Attributes
    ----------
    securities
        Their labels. Methods take places in this index, and days since 1970.
    level, returns
        Daily returns are ``returns``, or else the changes of ``level``.
    restated
        The price adjusted for splits and, where the data allows, for nothing else.
    factor
        What a per-share figure of that day is divided by, to be on the basis of ``restated``.
    is_as_traded
        Whether ``restated`` times ``factor`` is the price at the time; None if nobody has said.
    is_adjusted
        Whether the returns are known to be free of splits.
    has_dividends_back
        Whether the close was made from an adjusted one, by putting back the dividends in its file.
    lists_splits
        Whether ``factor`` comes from a list of the splits for which the close is already adjusted.
    currencies
        The currency code of each security, where the prices state exactly one.
    """

    securities: pd.Index
    keys: np.ndarray
    level: np.ndarray | None
    returns: np.ndarray | None
    restated: np.ndarray | None
    factor: np.ndarray | None
    shares: np.ndarray | None
    is_as_traded: bool | None
    is_adjusted: bool
    has_dividends_back: bool
    notes: tuple[str, ...]
    lists_splits: bool = False
    currencies: pd.Series | None = None

    def on(self, values: np.ndarray, securities: np.ndarray, days: np.ndarray) -> np.ndarray:
        """Values on exactly those days; NaN where there is no row."""
        keys = key_of(securities, days)
        rows = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        return np.where(self.keys[rows] == keys, values[rows], np.nan)

    def latest_rows(self, securities: np.ndarray, days: np.ndarray) -> np.ndarray:
        """The security's last row up to each day, or else its first."""
        rows = self.keys.searchsorted(key_of(securities, days), "right") - 1
        return np.maximum(rows, self.keys.searchsorted(securities * _DAYS))

    def factor_on(self, securities: np.ndarray, days: np.ndarray) -> np.ndarray:
        """The factor in force on each day; 1 if it is unknown, as for the security -1."""
        if self.factor is None:
            return np.ones(len(securities))
        factors = self.factor[self.latest_rows(securities, days)]
        return np.where((securities < 0) | np.isnan(factors), 1, factors)

    def needs_factors(self, factors: pd.Series) -> bool:
        """Whether the accounts' own split factors must turn these prices into those at the time."""
        if self.is_as_traded is None and (factors.dropna() != 1).any():
            raise InputError(
                "The earnings record splits, but the prices do not say whether their close is "
                "adjusted for them. Set data.as_traded to true if it is not, or to false if it is."
            )
        return not self.is_as_traded

    def hides_splits(self) -> bool:
        """Whether the prices seem adjusted for splits, with no record by which to undo that."""
        return self.is_as_traded is False and not self.records_splits()

    def records_splits(self) -> bool:
        """Return whether the price at the time is known: as traded, or through a split factor."""
        has_splits = self.factor is not None and bool((self.factor != 1).any())
        return bool(self.is_as_traded) or self.lists_splits or has_splits

    def add_splits(self, rows: np.ndarray, ratios: np.ndarray) -> PriceHistory:
        """Return these unadjusted closes, restated for splits of ``ratios`` at ``rows``."""
        assert self.restated is not None
        factor = _accumulated(self.keys, rows, ratios)
        restated = self.restated / factor
        return replace(self, level=restated, restated=restated, factor=factor)

    def find_flat_rows(self) -> np.ndarray:
        """Return a boolean mask of the rows whose return is exactly zero."""
        if self.returns is not None:
            return self.returns == 0
        assert self.level is not None
        return np.append(False, self.level[1:] == self.level[:-1])

    def span(self, securities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The days of each security's first and last rows."""
        first = self.keys.searchsorted(securities * _DAYS)
        last = self.keys.searchsorted((securities + 1) * _DAYS) - 1
        return self.days(first), self.days(last)

    def days(self, rows: np.ndarray | slice) -> np.ndarray:
        days = self.keys[rows] & (_DAYS - 1)
        days -= _DAYS // 2
        return days

    def moves(self, rows: np.ndarray) -> np.ndarray:
        """Whether each row has a return other than zero."""
        if self.returns is not None:
            return np.nan_to_num(self.returns[rows]) != 0
        assert self.level is not None
        return (np.nan_to_num(self.level[rows] - self.level[rows - 1]) != 0) & self.follows(rows)

    def follows(self, rows: np.ndarray) -> np.ndarray:
        """Whether the row before each is of the same security."""
        return (rows > 0) & (self.keys[rows] // _DAYS == self.keys[rows - 1] // _DAYS)


def key_of(securities: np.ndarray, days: np.ndarray) -> np.ndarray:
    return securities * _DAYS + _DAYS // 2 + days


def price_history(
    prices: pd.DataFrame,
    timezone: str | None = None,
    as_traded: bool | None = None,
    *,
    min_spike_ratio: float = _MIN_SPIKE_RATIO,
    max_typical_return: float | None = None,
) -> PriceHistory:
    """Sort and check a table of prices. Faulty values become missing, and are counted in notes.

    Parameters
    ----------
    prices, as_traded
        As for `build_events`.
    timezone
        The exchange's, to which time stamps with an offset are converted.
    min_spike_ratio
        A close that jumps by this ratio and returns within days is faulty.
    max_typical_return
        The largest plausible median absolute return of 20 rows. None skips the check of units.

    Returns
    -------
    PriceHistory
        The sorted arrays.

    Raises
    ------
    InputError
        If a column is missing, the factor is inverted, or many returns are in another unit.
    """
    require_columns(prices, "prices", "firm", "date", ("close", "adjusted_close", "return"))
    notes: list[str] = []
    securities, keys, values = _sorted(prices, timezone, notes)
    if max_typical_return and "return" in values and "adjusted_close" not in values:
        _mask_other_units(values, max_typical_return, notes)
    if as_traded or {"factor", "split"} & values.keys():
        values.pop("applied_split", None)
    if "applied_split" in values:  # Yahoo writes 0 on the days without a split
        values["applied_split"] = np.where(values["applied_split"] > 0, values["applied_split"], 1)
    for name in values.keys() - {"shares"}:
        column = values[name]
        is_impossible = (column < -1 if name == "return" else column <= 0) | np.isinf(column)
        if is_impossible.any():
            values[name] = np.where(is_impossible, np.nan, column)
            notes.append(f"{is_impossible.sum():,} impossible value(s) of {name} count as missing.")
    keys, values = _without_repeats(keys, values, notes)
    _mask_faults(keys, values, min_spike_ratio, notes)
    close, adjusted, returns = (values.get(n) for n in ("close", "adjusted_close", "return"))
    factor = _factor(keys, values, as_traded, notes)
    lists_splits = "applied_split" in values
    is_restated = factor is None or lists_splits
    restated = adjusted if close is None else close if is_restated else close / factor
    as_traded = _is_as_traded(values, factor, as_traded)
    has_returns = returns is not None and adjusted is None
    returns = _single_days(keys, values["return"], restated) if has_returns else None
    return PriceHistory(
        securities,
        keys,
        level=restated if adjusted is None else adjusted,
        returns=returns,
        restated=restated,
        factor=factor,
        shares=values.get("shares"),
        is_as_traded=as_traded,
        is_adjusted=bool(values.keys() - {"close", "shares"}),
        has_dividends_back=DIVIDENDS_BACK in prices,
        notes=tuple(sorted(notes)),
        lists_splits=lists_splits,
        currencies=_list_currencies(prices, securities),
    )


def _mask_values(values: dict[str, np.ndarray], name: str, rows: np.ndarray) -> None:
    values[name] = values[name].copy()  # the array may be the caller's
    values[name][rows] = np.nan


def _mask_other_units(values: dict[str, np.ndarray], max_typical: float, notes: list[str]) -> None:
    is_other = find_returns_in_other_units(values["return"], max_typical)
    if is_other.mean() > _MAX_OTHER_UNIT_FRACTION:
        alternative = ", or set data.columns.return=null to use the closes" * ("close" in values)
        raise InputError(
            f"The returns of the prices are not all decimals: about {is_other.mean():.0%} of them "
            f"are about 100 times larger or smaller than daily returns. Convert them{alternative}."
        )
    if is_other.any():
        _mask_values(values, "return", is_other)
        notes.append(
            f"{is_other.sum():,} return(s) seem to be in another unit, and count as missing."
        )


def _mask_faults(
    keys: np.ndarray, values: dict[str, np.ndarray], min_spike_ratio: float, notes: list[str]
) -> None:
    """Mask the closes that spike, and the returns that the closes contradict."""
    for name in sorted(values.keys() & {"close", "adjusted_close"}):
        spikes = find_spikes(keys, values[name], min_spike_ratio)
        if "return" in values:
            returns = values["return"]
            unconfirmed = find_spikes(keys, values[name], _MIN_UNCONFIRMED_SPIKE_RATIO, returns)
            if len(derived := np.setdiff1d(spikes, unconfirmed)):
                _mask_values(values, "return", np.append(derived, derived + 1))
            spikes = np.union1d(spikes, unconfirmed)
        if len(spikes):
            _mask_values(values, name, spikes)
            notes.append(
                f"{len(spikes):,} value(s) of {name} spike and return, and count as missing."
            )
    if {"close", "return"} <= values.keys():
        rows = find_contradicted_returns(keys, values["close"], values["return"])
        if len(rows):
            _mask_values(values, "return", rows)
            notes.append(
                f"{len(rows):,} extreme return(s) contradict the close, and count as missing."
            )


def _list_currencies(prices: pd.DataFrame, securities: pd.Index) -> pd.Series | None:
    if "currency" not in prices:
        return None
    pairs = prices[["firm", "currency"]].dropna().drop_duplicates().astype(object)
    pairs = pairs.drop_duplicates("firm", keep=False).set_index("firm")
    return pairs["currency"].reindex(securities).reset_index(drop=True).astype("string")


def _is_as_traded(
    values: dict[str, np.ndarray], factor: np.ndarray | None, stated: bool | None
) -> bool | None:
    """By the file's own factors, or else as stated, or else as far as the columns show."""
    if {"factor", "split"} & values.keys():
        return True
    if "applied_split" in values:
        return False
    if "adjusted_close" in values:
        return bool(stated) and "close" in values
    # A close that never jumps against its returns may be adjusted, or may have had no split.
    if stated is None and factor is not None and (factor != 1).any():
        return True
    return stated


def _sorted(
    prices: pd.DataFrame, timezone: str | None, notes: list[str]
) -> tuple[pd.Index, np.ndarray, dict[str, np.ndarray]]:
    names = [name for name in _VALUES if name in prices and prices[name].notna().any()]
    if not {"close", "adjusted_close", "return"} & set(names):
        raise InputError("The prices hold no close and no return. Check those columns.")
    dates = clock_times(prices["date"], timezone)
    if not (is_whole := (dates.notna() & prices["firm"].notna()).to_numpy()).all():
        notes.append(f"{(~is_whole).sum():,} row(s) of prices lack a firm or a date.")
        prices, dates = prices[is_whole], dates[is_whole]
    if prices.empty:
        raise InputError("No row of the prices has both a firm and a date. Check those columns.")
    keys, securities = pd.factorize(prices["firm"])
    keys = keys.astype(np.int64, copy=False)
    keys *= _DAYS
    keys += _DAYS // 2
    keys += day_numbers(dates)
    order = keys.argsort(kind="stable") if (keys[1:] < keys[:-1]).any() else slice(None)
    values = {name: prices[name].to_numpy(float, na_value=np.nan)[order] for name in names}
    return pd.Index(list(securities)), keys[order], values


def _without_repeats(
    keys: np.ndarray, values: dict[str, np.ndarray], notes: list[str]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    repeats = np.flatnonzero(keys[1:] == keys[:-1]) + 1
    if not len(repeats):
        return keys, values
    agrees = np.all(
        [np.isclose(v[repeats], v[repeats - 1], 1e-6, 0, equal_nan=True) for v in values.values()],
        axis=0,
    )
    disputed = np.unique(keys[repeats[~agrees]])
    keys, values = np.delete(keys, repeats), {n: np.delete(v, repeats) for n, v in values.items()}
    for column in values.values():
        column[keys.searchsorted(disputed)] = np.nan
    notes.append(
        f"{len(repeats):,} row(s) repeat a day of the same series; on {len(disputed):,} day(s) "
        "the rows disagree, and count as missing."
    )
    return keys, values


def _single_days(keys: np.ndarray, returns: np.ndarray, price: np.ndarray | None) -> np.ndarray:
    """A return that follows a day with no trade covers more than one day, so it is missing."""
    is_idle = np.isnan(returns) if price is None else np.isnan(returns) & np.isnan(price)
    rows = np.flatnonzero(is_idle[1:-1]) + 2
    returns = returns.copy()
    returns[rows[keys[rows] // _DAYS == keys[rows - 2] // _DAYS]] = np.nan
    return returns


def _factor(
    keys: np.ndarray, values: dict[str, np.ndarray], as_traded: bool | None, notes: list[str]
) -> np.ndarray | None:
    """The cumulative split factor: as given, from each day's split, or from jumps in the close."""
    close = values.get("close")
    if "factor" in values:
        factor = values["factor"]
        if np.isnan(factor).any():
            factor = pd.Series(factor).groupby(keys // _DAYS).ffill().to_numpy()
        if close is not None:
            _require_smoothing(keys, close, factor)
        return factor
    if (ratios := values.get("split", values.get("applied_split"))) is not None:
        rows = np.flatnonzero(np.nan_to_num(ratios, nan=1) != 1)
        return _accumulated(keys, rows, ratios[rows])
    if close is None or not {"adjusted_close", "return"} & values.keys():
        return None
    adjusted = values.get("adjusted_close")
    steps = close[:-1] / close[1:]
    steps *= 1 + values["return"][1:] if adjusted is None else adjusted[1:] / adjusted[:-1]
    rows = np.flatnonzero((steps > np.exp(SMALLEST_SPLIT)) | (steps < np.exp(-SMALLEST_SPLIT))) + 1
    # Where rows are missing, the return does not span the two closes.
    rows = rows[(keys[rows] - keys[rows - 1] <= _usual_step(keys) + 6) & (steps[rows - 1] > 0)]
    if as_traded is False:
        # Such a close jumps at a large dividend. Only Yahoo's oldest files also jump at splits.
        rows = rows[_is_split_ratio(steps[rows - 1])]
    if len(rows):
        notes.append(f"{len(rows):,} split(s) were found where the close jumps and returns do not.")
    return _accumulated(keys, rows, steps[rows - 1])


def _is_split_ratio(ratios: np.ndarray) -> np.ndarray:
    """A reverse split, which no dividend resembles, or whole shares for up to four old ones."""
    shares = ratios[:, None] * np.arange(1, 5)
    return (ratios < 1) | np.isclose(shares, shares.round(), rtol=0.005).any(axis=1)


def _usual_step(keys: np.ndarray) -> float:
    return float(np.median(np.diff(keys[:10_000]))) if len(keys) > 1 else 1


def _accumulated(keys: np.ndarray, rows: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """For each row, the product of its security's later splits."""
    factor = np.ones(len(keys))
    starts = keys.searchsorted(keys[rows] // _DAYS * _DAYS)
    for start, row, ratio in zip(starts, rows, ratios, strict=True):
        factor[start:row] *= ratio
    return factor


def _require_smoothing(keys: np.ndarray, close: np.ndarray, factor: np.ndarray) -> None:
    rows = np.flatnonzero(factor[1:] != factor[:-1]) + 1
    rows = rows[keys[rows] // _DAYS == keys[rows - 1] // _DAYS]
    splits, jumps = (np.log(values[rows] / values[rows - 1]) for values in (factor, close))
    worse = (np.abs(jumps - splits) > np.abs(jumps))[np.abs(splits) > 2 * SMALLEST_SPLIT]
    if worse.sum() > len(worse) / 2:
        raise InputError(
            "Dividing the prices' close by their factor adds jumps, and removes none. Give the "
            "factor that divides the price, as CRSP's does; or, if the close is adjusted already, "
            "name it with data.columns.adjusted_close=NAME."
        )
