"""Finding a firm of one vendor among the securities of another."""

import numpy as np
import pandas as pd

from erclab.analysis.samples.attrition import Ledger, require_columns
from erclab.analysis.samples.price_history import PriceHistory
from erclab.analysis.samples.timing import clock_times, day_numbers


def match_labels(wanted: pd.Series, known: pd.Index) -> np.ndarray:
    """Each label's place among the known ones, or -1.

    Letter case and leading zeros, which spreadsheets lose, count only where they tell two apart.
    """
    codes, labels = pd.factorize(wanted)
    labels, known = _texts(labels), _texts(known)
    places = known.get_indexer(labels)
    loose, loose_known = _loose(labels), _loose(known)
    alone = pd.Series(np.arange(len(known)), loose_known)[~loose_known.duplicated(keep=False)]
    nearly = alone.reindex(loose, fill_value=-1).to_numpy()
    places = np.where((places >= 0) | loose.duplicated(keep=False), places, nearly)
    return np.append(places, -1)[codes]


def follow_links(
    rows: pd.DataFrame, dates: pd.Series, links: pd.DataFrame, history: PriceHistory
) -> pd.DataFrame:
    """Find the security of each row's ``firm`` on its date.

    Of several links in force, a security that trades on that date is preferred to one whose prices
    have ended or not begun; then the lowest rank; then a security that has prices at all.

    Parameters
    ----------
    rows, dates
        The firms and their dates.
    links
        ``firm`` and ``security``. Optional: the ``start`` and ``end`` days of each link, which are
        open if missing, and a ``rank``.
    history
        The prices.

    Returns
    -------
    pandas.DataFrame
        ``security``, its index in the prices or -1; ``is_linked``; and ``is_ambiguous``.
    """
    require_columns(links, "links", "firm", "security")
    links = links.dropna(subset=["firm", "security"])
    codes, firms = pd.factorize(links["firm"])
    links = links.assign(code=codes, security=match_labels(links["security"], history.securities))
    asked = pd.DataFrame({"code": match_labels(rows["firm"], firms), "day": dates.to_numpy()})
    pairs = asked.drop_duplicates().merge(links.drop(columns="firm"), on="code")
    if "start" in pairs:
        pairs = pairs[~(pairs["day"] < clock_times(pairs["start"]))]
    if "end" in pairs:
        pairs = pairs[~(pairs["day"] > clock_times(pairs["end"]))]
    keys, days = ["code", "day"], day_numbers(pairs["day"])
    first_days, last_days = history.span(pairs["security"].to_numpy().clip(0))
    is_absent = pairs["security"] < 0
    is_idle = ~is_absent & ((days < first_days) | (days > last_days))
    ranks = pairs.get("rank", pd.Series(0, pairs.index)).fillna(np.inf)
    for penalty in (is_idle, ranks, is_absent):
        penalty = penalty.loc[pairs.index]
        pairs = pairs[penalty == penalty.groupby([pairs[key] for key in keys]).transform("min")]
    pairs = pairs[[*keys, "security"]].drop_duplicates()
    pairs["is_ambiguous"] = pairs.duplicated(keys, keep=False)
    matches = asked.merge(pairs.drop_duplicates(keys), "left", keys).set_axis(rows.index)
    is_ambiguous = matches["is_ambiguous"].eq(True)
    securities = matches["security"].mask(is_ambiguous).fillna(-1).astype(np.int64)
    is_linked = matches["security"].notna()
    return pd.DataFrame(
        {"security": securities, "is_linked": is_linked, "is_ambiguous": is_ambiguous}
    )


def find_securities(
    ledger: Ledger, date: str, history: PriceHistory, links: pd.DataFrame | None
) -> None:
    """Give each row the index of its ``security`` in the prices, or -1 and why it ``lacks`` one."""
    rows, lacks = ledger.rows, pd.Series("firm has no prices", ledger.rows.index, object)
    if links is None:
        securities = match_labels(rows["firm"], history.securities)
    else:
        matches = follow_links(rows, rows[date], links, history)
        securities = matches["security"].to_numpy()
        lacks[~matches["is_linked"]] = "no link in force on that date"
        lacks[matches["is_ambiguous"]] = "linked to several securities"
    ledger.assign(security=securities, lacks=lacks.where(securities < 0))


def drop_unmatched(ledger: Ledger) -> None:
    """Drop the rows for which `find_securities` found none."""
    for reason in sorted(ledger.rows["lacks"].dropna().unique(), reverse=True):
        ledger.drop(ledger.rows["lacks"] == reason, reason)


def _texts(labels: pd.Index) -> pd.Index:
    return pd.Index([str(label).removesuffix(".0") for label in labels], dtype=object)


def _loose(labels: pd.Index) -> pd.Index:
    return pd.Index([label.strip().upper().lstrip("0") for label in labels], dtype=object)
