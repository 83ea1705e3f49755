"""From a table of firm-years to the yearly cross-sections of Starica's study."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.datasets.panel_checks import PanelChecks
from erclab.analysis.datasets.panel_splits import complete_split_factors
from erclab.analysis.datasets.panel_validation import validate_panel
from erclab.analysis.datasets.panel_validator import FAULT_COLUMN
from erclab.analysis.samples.firm_years_history import (
    past_growth,
    persistent_earnings,
    yearly_changes,
)
from erclab.analysis.samples.firm_years_rules import (
    MAX_FIRMS,
    OPTIONAL_VARIABLES,
    USUAL_VARIABLES,
    SampleRules,
)
from erclab.analysis.samples.winsorising import variable_limits, winsor_limits
from erclab.primitives.errors import InputError, suggest

REQUIRED = ("firm", "year", "price", "eps", "bvps", "shares")
MIN_FIRMS_IN_RANGE = 20
UNPRICED = "no price (used as history)"

_DEFAULT_RULES, DEFAULT_CHECKS = SampleRules(), PanelChecks()
_LARGEST = 1e18  # no real value is larger, and scikit-learn's casts would overflow


@dataclass(frozen=True)
class FirmYears:
    """A checked sample.

    Attributes
    ----------
    rows
        Sorted by ``year`` and ``firm``, under the index of the source. Its variables are
        winsorised within each year, but for ``sic``. ``earnings`` is ``eps`` or its forecast.
    raw
        The same rows before winsorising.
    dropped
        The ``reason`` for which each other row of the source was left out.
    counts
        How many of the kept rows each rule touched.
    notes
        What the validation converted or blanked.
    """

    rows: pd.DataFrame
    raw: pd.DataFrame
    dropped: pd.Series
    counts: dict[str, int]
    notes: tuple[str, ...] = ()

    @property
    def years(self) -> list[int]:
        return self.rows["year"].unique().tolist()

    def by_year(self) -> Iterator[tuple[int, pd.DataFrame]]:
        return iter(self.rows.groupby("year"))

    def require(self, variables: Sequence[str], years: Sequence[int] = ()) -> None:
        """Refuse variables and years that the sample lacks."""
        for year in set(years) - set(self.years):
            raise InputError(f"The sample has no year {year}. Choose from: {self.years}.")
        known = [name for name in self.rows if name not in ("firm", "year")]
        for name in variables:
            if name not in known:
                raise InputError(
                    f"The sample has no variable {name!r}. {suggest(name, known)} A column of "
                    "your own must be among the `variables` of prepare_firm_years."
                )


def prepare_firm_years(
    panel: pd.DataFrame,
    rules: SampleRules = _DEFAULT_RULES,
    variables: Sequence[str] = (),
    *,
    checks: PanelChecks | None = DEFAULT_CHECKS,
) -> FirmYears:
    """Check a panel, add the proxies, and winsorise each year. No later year affects an earlier.

    Parameters
    ----------
    panel
        ``firm``, ``year``, ``price``, ``eps``, ``bvps`` and ``shares``; ``sic`` and ``assets`` if
        known. Rows without a price still count as history. If there is a ``split_factor``, such as
        Compustat's ``ajex``, ``eps`` is divided by it wherever a firm's years are compared. Where
        it is missing, splits are inferred from ``shares`` and ``bvps``.
    rules
        Which firm-years are studied.
    variables
        Further numeric columns to keep; or ``investment`` (growth of ``assets``) or
        ``gross_profitability`` (``revenue`` less ``cogs``, over ``assets``), made if absent.
    checks
        The options that settle doubts about the panel's values. None skips the validation, for a
        panel that `read_panel` has validated with such options.

    Returns
    -------
    FirmYears

    Raises
    ------
    InputError
        If a column is missing, the values are ambiguous or implausible, or no year is left.
    """
    extra = [name for name in dict.fromkeys(variables) if name not in USUAL_VARIABLES]
    frame = _checked(panel, extra)
    notes: list[str] = []
    if checks is not None:
        frame, notes = validate_panel(frame, checks)
    faults = frame.pop(FAULT_COLUMN).dropna().astype(str)
    reasons = _unidentified(frame)
    reasons.update(faults[frame["year"][faults.index].isna()])
    history = frame[reasons == ""].astype({"year": int}).sort_values(["firm", "year"])
    if history.empty:
        raise _nothing_left(reasons)
    history = _with_history(history, extra, rules.earnings)
    reasons[history.index] = _unusable(history, rules)
    reasons.update(faults[faults.index.isin(history.index)])
    usable = history[reasons[history.index] == ""]
    for _, rows in usable.groupby("year"):
        reasons[rows.index] = _thinness(rows, rules)
    kept = usable[reasons[usable.index] == ""].sort_values(["year", "firm"])
    if kept.empty:
        raise _nothing_left(reasons)
    kept = _with_proxies(kept)
    # pandas cannot group by a name that is both a column and a level of the index.
    index = panel.index.set_names([None if n in kept else n for n in panel.index.names])
    raw = kept[["firm", "year", *USUAL_VARIABLES, *extra]].set_axis(index[kept.index])
    rows = _winsorised(raw, rules.winsorise)
    dropped = reasons.set_axis(index)[(reasons != "").to_numpy()].rename("reason")
    return FirmYears(rows, raw, dropped, _counts(kept, raw, rows, extra), tuple(notes))


def earnings_range(earnings: Any) -> tuple[float, float]:
    """The ERC's range: from the third decile, or zero if that is a loss, to the eighth."""
    low, high = np.quantile(earnings, [0.3, 0.8])
    return max(float(low), 0.0), float(high)


def _checked(panel: pd.DataFrame, extra: list[str]) -> pd.DataFrame:
    """The columns that are needed, as floats but for the firm, with rows numbered from 0."""
    names = list(map(str, panel.columns))
    needed = dict.fromkeys(REQUIRED, "")
    for name in extra:
        if name in ("firm", "year"):
            raise InputError(f"{name!r} cannot be a predictor within a year. Leave it out.")
        is_made = name in OPTIONAL_VARIABLES and name not in names
        needed |= dict.fromkeys(OPTIONAL_VARIABLES[name], f" for {name}") if is_made else {name: ""}
    for name, purpose in needed.items():
        if names.count(name) != 1:
            raise InputError(
                f"The panel needs one column {name!r}{purpose}. {suggest(name, names)}"
            )
    numbers = list(dict.fromkeys([*needed, "sic", "assets", "split_factor"]))[1:]
    frame = panel.reset_index(drop=True)
    for name in frame.columns.intersection(numbers):
        if not pd.api.types.is_numeric_dtype(frame[name]) and frame[name].notna().any():
            raise InputError(f"The panel's column {name!r} is not numeric. Convert it to numbers.")
    values = frame[frame.columns.intersection(numbers)].astype(float).reindex(columns=numbers)
    faults = frame.get(FAULT_COLUMN, pd.Series(pd.NA, frame.index)).astype("string")
    return values.where(values.abs() < _LARGEST).assign(
        firm=frame["firm"], **{FAULT_COLUMN: faults}
    )


def _first_reason(tests: dict[str, pd.Series]) -> pd.Series:
    index = next(iter(tests.values())).index
    return pd.Series(np.select(list(tests.values()), list(tests), ""), index, object)


def _unidentified(frame: pd.DataFrame) -> pd.Series:
    """Why a row cannot be even history. Of a firm-year's rows, only the one fullest can stay."""
    keys = ["firm", "year"]
    is_copy, filled = frame.duplicated(), frame.count(axis=1)
    fullest = filled.groupby([frame[key] for key in keys]).transform("max")
    rivals = frame.loc[(filled == fullest) & ~is_copy, keys]
    return _first_reason(
        {
            "no firm": frame["firm"].isna(),
            "no year": frame["year"].isna(),
            "repeats another row": is_copy,
            "a fuller row has the same firm and year": filled < fullest,
            "conflicts with a row of the same firm and year": rivals.duplicated(keep=False).reindex(
                frame.index, fill_value=False
            ),
        }
    )


def _with_history(history: pd.DataFrame, extra: list[str], earnings: str) -> pd.DataFrame:
    history = history.assign(assets=history["assets"].where(history["assets"] > 0))
    factor, is_inferred = complete_split_factors(history)
    history["_is_inferred"] = is_inferred.groupby(history["firm"], observed=True).cummax()
    comparable = history.assign(eps=history["eps"] / factor)
    history["growth"], history["earnings"] = past_growth(comparable), history["eps"]
    if earnings == "forecast":
        history["_forecast"] = persistent_earnings(comparable) * factor
        history["earnings"] = history["_forecast"].fillna(history["eps"])
    missing = set(extra) - set(history)
    if "investment" in missing:
        history["investment"] = yearly_changes(history, "assets", 1)[:, 0]
    if "gross_profitability" in missing:
        history["gross_profitability"] = (history["revenue"] - history["cogs"]) / history["assets"]
    return history


def _unusable(rows: pd.DataFrame, rules: SampleRules) -> pd.Series:
    return _first_reason(
        {
            UNPRICED: rows["price"].isna(),
            **{f"no {name}": rows[name].isna() for name in ("eps", "bvps", "shares")},
            **{f"{name} not positive": rows[name] <= 0 for name in ("price", "shares")},
            "book value not positive": (rows["bvps"] <= 0) & rules.drop_negative_book,
            "no sic": rows["sic"].isna() & rules.drop_missing_industry,
            "history too short for growth": rows["growth"].isna() & rules.drop_short_histories,
        }
    )


def _thinness(rows: pd.DataFrame, rules: SampleRules) -> str:
    """Why a year cannot give an ERC, if it cannot."""
    if len(rows) > MAX_FIRMS:
        raise InputError(
            f"The year {rows['year'].iloc[0]} has {len(rows):,} firms, and the limit is "
            f"{MAX_FIRMS:,}. Split the panel, for instance by country."
        )
    if len(rows) < rules.min_firms:
        return f"year has fewer than {rules.min_firms} firms"
    middle = rows["earnings"][rows["earnings"].between(*earnings_range(rows["earnings"]))]
    if len(middle) < MIN_FIRMS_IN_RANGE or middle.nunique() < 5:
        return "year has too few distinct profits between the third and eighth deciles"
    for name in ("price", "bvps"):
        if np.ptp(winsor_limits(rows[name], rules.winsorise)) == 0:
            return f"year has one {name} for all firms"
    return ""


def _nothing_left(reasons: pd.Series) -> InputError:
    causes = "; ".join(f"{why} ({count:,})" for why, count in reasons.value_counts().items())
    return InputError(
        f"No year can be studied. Rows left out: {causes or 'the panel is empty'}. Check those "
        "columns, or lower min_firms."
    )


def _with_proxies(rows: pd.DataFrame) -> pd.DataFrame:
    book = rows["bvps"].where(rows["bvps"] > 0)
    # One measure of size within a year, chosen on that year alone.
    has_assets = rows["assets"].notna().groupby(rows["year"]).transform("mean") >= 0.5
    return rows.assign(
        size=np.log(rows["assets"].where(has_assets, book * rows["shares"])),
        pb=(rows["price"] / book).clip(upper=_LARGEST),
        log_mv=np.log(rows["price"] * rows["shares"]),
        growth=rows["growth"].clip(-_LARGEST, _LARGEST),
        _has_assets=has_assets,
    )


def _winsorised(raw: pd.DataFrame, share: float) -> pd.DataFrame:
    def clip(values: pd.Series) -> pd.Series:
        return values.clip(*variable_limits(values, share))

    frame = raw.reset_index(drop=True)
    for name in raw.columns.drop(["firm", "year", "sic"]):
        frame[name] = frame.groupby("year")[name].transform(clip)
    return frame.set_axis(raw.index)


def _counts(
    kept: pd.DataFrame, raw: pd.DataFrame, rows: pd.DataFrame, extra: list[str]
) -> dict[str, int]:
    touched = {
        "book value not positive, so no P/B": kept["bvps"] <= 0,
        "size is book equity, for want of assets": ~kept["_has_assets"],
        "history too short for growth": kept["growth"].isna(),
        "split inferred from the shares, in this or an earlier year": kept["_is_inferred"],
        **{f"no {name}": kept[name].isna() for name in ("size", "sic", *extra)},
    }
    if "_forecast" in kept:
        touched["history too short for a forecast, so current earnings"] = kept["_forecast"].isna()
    for name in raw.columns.drop(["firm", "year", "eps"]):
        touched[f"{name} winsorised"] = np.abs(raw[name].to_numpy() - rows[name].to_numpy()) > 0
    return {rule: int(is_touched.sum()) for rule, is_touched in touched.items() if is_touched.any()}
