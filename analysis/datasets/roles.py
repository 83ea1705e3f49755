"""The registry of roles: what each column holds, its usual names and its plausible values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import inf
from typing import Literal

type RoleKind = Literal["number", "text", "label", "date", "day", "moment", "period_end"]

_NINES = (99.0, 99.9, 99.99, 999.0, 999.9, 999.99, 9_999.0, 9_999.99, 99_999.0, 999_999.0)
_CRSP_CODES = (-44.0, -55.0, -66.0, -77.0, -88.0)
NEGATIVE_CODES = (-9.0, -9.99, -97.0, -98.0, -888.0, *_CRSP_CODES, *(-code for code in _NINES))
MISSING_CODES = (*NEGATIVE_CODES, *_NINES)
RETURN_UNITS = {"decimal": 1.0, "percent": 0.01, "basis_points": 0.0001}


@dataclass(frozen=True)
class Role:
    """What a column holds.

    Attributes
    ----------
    kind
        How its cells are parsed. A "label" is categorical text. A "day" has no time of day and a
        "moment" has one; a "period_end" may be a month; a "date" may be a month or a quarter.
    names
        Its usual column names, in order of preference.
    required
        Whether a table without the column is refused.
    missing
        A regular expression for a vendor's textual missing-value codes.
    missing_codes
        Numbers that are missing-value codes if the column's other values do not explain them.
    valid_range
        Inclusive bounds, in the standard unit. A value outside them is impossible.
    typical_range
        Plausible bounds of the median absolute non-zero value, in the standard unit.
    units
        The multiplier that converts each unit to the standard unit, which is listed first.
    """

    kind: RoleKind
    names: tuple[str, ...]
    required: bool = True
    missing: str = ""
    missing_codes: tuple[float, ...] = ()
    valid_range: tuple[float, float] = (-inf, inf)
    typical_range: tuple[float, float] = (0, inf)
    units: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Ratio:
    """Plausible bounds of the median of ``abs(numerator / denominator)``, for two columns."""

    numerator: str
    denominator: str
    typical_range: tuple[float, float]


def _split_names(names: str) -> tuple[str, ...]:
    return tuple(names.split())


def _define_role(kind: RoleKind, names: str) -> Role:
    return Role(kind, _split_names(names))


def _define_amount(names: str, low: float = -inf) -> Role:
    """Define a number that can validly be 99.99, so that only negative codes apply."""
    return Role("number", _split_names(names), missing_codes=NEGATIVE_CODES, valid_range=(low, inf))


def _define_return(names: str, low: float, typical_range: tuple[float, float]) -> Role:
    return Role(
        "number",
        _split_names(names),
        missing_codes=MISSING_CODES,
        valid_range=(low, inf),
        typical_range=typical_range,
        units=RETURN_UNITS,
    )


_POSITIVE = 1e-12
_IDENTIFIERS = {
    "permno": _define_role("label", "permno lpermno"),
    "gvkey": _define_role("label", "gvkey"),
    "cusip": _define_role("label", "ncusip cusip cusip8 cusip9 cusip6"),
    "ticker": _define_role("label", "ticker symbol tic oftic act_symbol"),
    "identifier": _define_role(
        "label", "firm firm_id isin security stock company id code stkcd name"
    ),
}


def _define_firm(*identifiers: str) -> Role:
    names = (name for role in identifiers for name in _IDENTIFIERS[role].names)
    return Role("text", tuple(dict.fromkeys(("firm", *names))))


ROLES: Mapping[str, Role] = {
    **_IDENTIFIERS,
    "firm": _define_firm("permno", "gvkey", "cusip", "ticker", "identifier"),
    "panel_firm": _define_firm("gvkey", "permno", "cusip", "ticker", "identifier"),
    "isin": _define_role("label", "isin"),
    "header_cusip": _define_role("label", "hdrcusip cusip"),
    "issue": _define_role("label", "iid"),
    "series": _define_role("label", "ticker symbol indno gvkeyx series index_name indexcd"),
    "analyst": _define_role("label", "analyst analyst_id"),
    "broker": _define_role("label", "broker broker_id"),
    "currency": _define_role("label", "currency currency_code reported_currency ccy"),
    "fiscal_quarter": _define_role("label", "fiscal_quarter fqtr fiscal_period"),
    # Dates
    "announcement_date": _define_role(
        "moment",
        "announcement_date announce_date ann_date earnings_date reported_date release_date "
        "anndats_act anndats rdq announced event_date event_start_date report_date date datetime "
        "timestamp",
    ),
    "timing": _define_role(
        "label",
        "timing release_time report_time announcement_time announce_time earnings_time anntims "
        "after_close before_after_market time_of_day time hour when session",
    ),
    "trade_date": Role(
        "day",
        (
            *_split_names("date trade_date trddt day dates datetime timestamp index"),
            *("Unnamed: 0", ""),
        ),
    ),
    "period_end": _define_role(
        "period_end",
        "period_end fiscal_period_end fiscal_quarter_end fiscal_date_ending quarter_end fpedats "
        "pends",
    ),
    "year_end": _define_role("period_end", "period_end fiscal_year_end year_end end_date date"),
    "forecast_date": _define_role("day", "forecast_date estimate_date"),
    "link_start": _define_role("day", "start start_date from valid_from namedt secinfostartdt"),
    "link_end": _define_role("day", "end end_date to valid_to nameendt nameenddt secinfoenddt"),
    "window_end": _define_role("date", "window_end"),
    "year": _define_role("date", "year fyear fiscal_year fyearq"),
    "quarter": _define_role("date", "quarter qtr fqtr fiscal_quarter"),
    "rate_date": _define_role("date", "date observation_date time_period month year"),
    # Earnings and returns
    "actual": _define_amount(
        "actual actual_eps eps_actual reported_eps eps_reported actual_earning_result eps reported"
    ),
    "estimate": _define_amount(
        "estimate median_estimate medest eps_est eps_estimate estimated_eps eps_estimated "
        "consensus consensus_eps forecast eps_forecast expected expected_eps eps_expected "
        "forecast_eps estimated_earning"
    ),
    "mean_estimate": _define_amount("mean_estimate meanest"),
    "actual_factor": _define_amount("actual_factor", _POSITIVE),
    "estimate_factor": _define_amount("estimate_factor forecast_factor", _POSITIVE),
    "surprise": Role(
        "number",
        _split_names("surprise earnings_surprise unexpected_earnings ue sue"),
        missing_codes=MISSING_CODES,
        typical_range=(0, 0.04),
        units=RETURN_UNITS,
    ),
    # A sum of abnormal returns, or a log return, can be below -1.
    "car": _define_return(
        "car cumulative_abnormal_return abnormal_return bhar", -inf, (0.004, 1.0)
    ),
    "return": _define_return("return ret daily_return returns", -1, (0.002, 0.2)),
    "market_return": _define_return(
        "market_return mkt_ret return ret daily_return returns", -1, (0.0007, 0.07)
    ),
    "rate": _define_role("number", "rate yield gs10 dgs10 wgs10yr risk_free value"),
    # Prices
    "close": _define_amount(
        "close close_price closing_price clsprc price close/last last", _POSITIVE
    ),
    "adjusted_close": _define_amount(
        "adjusted_close adj_close close_adj adjusted_price adj_price adjusted", _POSITIVE
    ),
    "factor": _define_amount("factor adjustment_factor cfacshr cfacpr", _POSITIVE),
    "split": _define_amount("split_ratio", 0),
    "price": _define_amount("price share_price prccm prc close", _POSITIVE),
    # Accounts
    "eps": _define_amount("eps earnings_per_share epspx"),
    "bvps": _define_amount("bvps book_value_per_share bkvlps"),
    "income": _define_amount("income net_income earnings"),
    "equity": _define_amount("equity book_equity book_value"),
    "shares": _define_amount("shares shares_outstanding csho shrout", _POSITIVE),
    "assets": _define_amount("assets total_assets at", 0),
    "revenue": _define_amount("revenue revt sales"),
    "cogs": _define_amount("cogs cost_of_goods_sold cost_of_revenue"),
    "sic": replace(_define_amount("sich sic siccd sic_code", 0), missing="Z"),
    "split_factor": _define_amount("split_factor ajex", _POSITIVE),
    # These have no usual names: they change the estimand, so the user must ask for them.
    "weight": Role("number", (), missing_codes=NEGATIVE_CODES),
    "group": Role("text", ()),
    "variable": Role("number", (), missing_codes=MISSING_CODES),
}

RATIOS: Mapping[str, Ratio] = {
    "actual_to_estimate": Ratio("actual", "estimate", (0.2, 5)),
    "actual_to_price": Ratio("actual", "price", (0.0005, 0.3)),
    "eps_to_price": Ratio("eps", "price", (0.008, 0.4)),
    "bvps_to_price": Ratio("bvps", "price", (0.06, 4.5)),
}

# The columns of each kind of table, as "column" or "column=role".
_FIRM_COLUMNS = " ".join(("isin", *_IDENTIFIERS))
_TABLE_COLUMNS = {
    "earnings": f"{_FIRM_COLUMNS} date=announcement_date actual estimate mean_estimate timing "
    "period_end forecast_date analyst broker actual_factor estimate_factor currency issue "
    "fiscal_quarter",
    "actuals": f"{_FIRM_COLUMNS} date=announcement_date actual timing period_end "
    "actual_currency=currency",
    "adjustments": f"{_FIRM_COLUMNS} date=trade_date factor",
    "prices": f"{_FIRM_COLUMNS} date=trade_date close adjusted_close return factor split "
    "header_cusip issue currency",
    "market": "series date=trade_date close adjusted_close return=market_return",
    "link": f"{_FIRM_COLUMNS} start=link_start end=link_end",
    "fundamentals": f"{_FIRM_COLUMNS} period_end=year_end year income equity shares assets sic "
    "split_factor",
    "events": "surprise car firm date=announcement_date window_end weight group",
    "panel": "firm=panel_firm year price eps bvps shares sic assets split_factor",
    "yields": "rate_date rate",
}


def get_roles(table: str, required: tuple[str, ...] = ()) -> dict[str, Role]:
    """Return the role of each column of a kind of table.

    Parameters
    ----------
    table
        "earnings", "actuals", "adjustments", "prices", "market", "link", "fundamentals",
        "events", "panel" or "yields".
    required
        The columns to mark as required. The others are optional.

    Returns
    -------
    dict
        A new mapping from standard column name to `Role`, which the caller may extend.
    """
    pairs = (entry.partition("=") for entry in _TABLE_COLUMNS[table].split())
    return {
        column: replace(ROLES[role or column], required=column in required)
        for column, _, role in pairs
    }
