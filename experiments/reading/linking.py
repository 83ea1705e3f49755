"""Choice of the identifiers on which two downloads join, and the links that follow from it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from erclab.analysis.datasets.identifiers import pair_labels
from erclab.experiments.reading.conventions import add_exclusion, select_kept_rows
from erclab.experiments.reading.inputs import Input
from erclab.experiments.reading.layouts import IDENTIFIERS
from erclab.experiments.reading.sheets import plain_name
from erclab.primitives.errors import InputError

_PERMANENT_ROLES = ("permno", "gvkey", "ibes_ticker")
# Two vendors' numeric codes coincide by chance, but not for this fraction of the smaller file.
_MIN_CODE_OVERLAP = 0.75
_UNMATCHED = "\0"  # the security of a firm without prices
_LINK_COLUMNS = ("firm", "security", "start", "end", "rank")


@dataclass(frozen=True)
class JoinKey:
    """The roles on which two inputs join, and the ``pairs`` of their labels that match."""

    left_role: str
    right_role: str
    pairs: pd.DataFrame

    @property
    def match_count(self) -> int:
        """The number of the left input's labels that have a match."""
        return self.pairs["left"].nunique()


def list_identifiers(table: Input) -> list[str]:
    """Return the identifier roles that have a value in ``table``, the most reliable first."""
    return [role for role in IDENTIFIERS if role in table.frame and table.frame[role].notna().any()]


def link_inputs(
    firms: Input, prices: Input, link: Input | None
) -> tuple[Input, Input, pd.DataFrame | None, str]:
    """Link each firm of the earnings or fundamentals to the securities of the prices.

    Parameters
    ----------
    firms, prices
        The two inputs.
    link
        The user's link table, if there is one.

    Returns
    -------
    firms, prices : Input
        The inputs, with ``firm`` set to the join key and to the permanent security identifier.
    links : pandas.DataFrame or None
        The argument ``links`` of `build_events`; None if the two columns match directly.
    note : str
        The columns that were matched.

    Raises
    ------
    InputError
        If no reliable identifier matches.
    """
    if link is None:
        firm_key = price_key = choose_join_key(firms, prices)
        links = firm_key.pairs.rename(columns={"left": "firm", "right": "key"})
        route = ""
    else:
        price_key = choose_join_key(link, prices, match_names=True)
        sources = replace(link, frame=link.frame.drop(columns=price_key.left_role))
        firm_key = choose_join_key(firms, sources, match_names=True)
        links = _compose_links(firm_key, select_kept_rows(link.frame), price_key)
        names = link.columns[firm_key.right_role], link.columns[price_key.left_role]
        route = f" through the link's {names[0]} and {names[1]}"
    note = (
        f"Firms were matched from {firms.columns[firm_key.left_role]}{route} to "
        f"{prices.columns[price_key.right_role]} in the prices."
    )
    frame = firms.frame.assign(firm=firms.frame[firm_key.left_role])
    securities = _get_securities(prices, price_key.right_role)
    listings = _list_securities(prices, securities, price_key.right_role)
    if link is None:
        if "ticker" in (firm_key.left_role, firm_key.right_role):
            listings = _screen_tickers(frame, links, listings)
        unmatched = frame["firm"].cat.categories.difference(links["firm"])
        links = pd.concat([links, pd.DataFrame({"firm": unmatched, "key": _UNMATCHED})])
    links = links.merge(listings, "left", on="key", suffixes=("", "_issue"))
    if "rank_issue" in links:
        links["rank"] = links["rank"] * (listings["rank"].max() + 1) + links["rank_issue"].fillna(0)
    links["security"] = links["security"].fillna(_UNMATCHED)
    if "issue" in links:
        links.loc[_find_primary_issues(frame, links), "rank"] = -1
    matched = links[links["security"] != _UNMATCHED]
    is_direct = link is None and (matched["firm"] == matched["security"]).all()
    is_direct &= not links["firm"].drop(matched.index).isin(listings["key"]).any()
    is_direct &= len(matched) == firm_key.match_count and securities.name == price_key.right_role
    return (
        replace(firms, frame=frame),
        replace(prices, frame=prices.frame.assign(firm=securities)),
        None if is_direct else links.filter(_LINK_COLUMNS),
        note,
    )


def choose_join_key(left: Input, right: Input, match_names: bool = False) -> JoinKey:
    """Choose the identifiers on which two inputs join.

    A column that the user has named comes first, then the most reliable identifier that both
    inputs have, then a column of unknown kind. If a shared identifier matches no firm, a less
    reliable one is not tried: its matches would be other companies.

    Parameters
    ----------
    left, right
        The two inputs.
    match_names
        Whether columns with the same name may join although their roles differ, as in a link table.

    Returns
    -------
    JoinKey
        The two roles and their matching labels.

    Raises
    ------
    InputError
        If no reliable identifier matches.
    """
    left_roles, right_roles = (
        ["identifier"]
        if side.is_firm_named and "identifier" in side.frame
        else list_identifiers(side)
        for side in (left, right)
    )
    pairs = [(left_role, right_role) for left_role in left_roles for right_role in right_roles]
    is_named = left.is_firm_named or right.is_firm_named
    namesakes = [
        pair
        for pair in pairs
        if match_names and plain_name(left.columns[pair[0]]) == plain_name(right.columns[pair[1]])
    ]
    shared = [
        pair
        for pair in pairs
        if (pair[0] == pair[1] != "identifier") or set(pair) == {"cusip", "isin"}
    ]
    if shared and not (shared[0][0] == "ticker" and namesakes):
        candidates = shared[:1]
    else:
        candidates = [*namesakes, *shared, *(pair for pair in pairs if "identifier" in pair)]
    keys = [_build_join_key(left, right, *pair) for pair in candidates]
    keys = [
        key
        for key, pair in zip(keys, candidates, strict=True)
        if key.match_count
        and (is_named or pair in (*shared, *namesakes) or _is_reliable(key, left, right))
    ]
    if keys:
        return max(keys, key=lambda key: key.match_count)
    raise InputError(
        f"The firms of {left.name} ({_describe_identifiers(left)}) do not match those of "
        f"{right.name} ({_describe_identifiers(right)}). Give a link table as data.link, or name "
        "the columns that match with data.columns.firm=NAME and data.columns.prices_firm=NAME."
    )


def _get_labels(table: Input, role: str) -> pd.Index:
    labels = table.frame[role].cat.categories
    if role == "cusip" and "header_cusip" in table.frame:
        return labels.union(table.frame["header_cusip"].cat.categories)
    return labels


def _build_join_key(left: Input, right: Input, left_role: str, right_role: str) -> JoinKey:
    is_cusip = "cusip" in f"{left.columns[left_role]} {right.columns[right_role]}".lower()
    pairs = pair_labels(_get_labels(left, left_role), _get_labels(right, right_role), is_cusip)
    return JoinKey(left_role, right_role, pairs.astype("string"))


def _is_reliable(key: JoinKey, left: Input, right: Input) -> bool:
    """Test a join with a column of unknown kind, which may hold another vendor's codes."""
    if "ibes_ticker" in (key.left_role, key.right_role):
        return False
    if not key.pairs["left"].str.fullmatch(r"\d+").all():
        return True
    counts = len(_get_labels(left, key.left_role)), len(_get_labels(right, key.right_role))
    return key.match_count >= _MIN_CODE_OVERLAP * min(counts)


def _describe_identifiers(table: Input) -> str:
    examples = [
        f"{table.columns[role]}{', an I/B/E/S code' * (role == 'ibes_ticker')}, such as "
        f"{table.frame[role].cat.categories[0]!r}"
        for role in list_identifiers(table)
    ]
    return "; ".join(examples) or "no column of firms"


def _compose_links(firm_key: JoinKey, link: pd.DataFrame, price_key: JoinKey) -> pd.DataFrame:
    """Return the link's rows, with the firms' label as ``firm`` and the prices' as ``key``."""
    rows = link.filter(_LINK_COLUMNS[2:]).assign(
        source=link[firm_key.right_role].astype("string"),
        target=link[price_key.left_role].astype("string"),
    )
    rows = rows.dropna(subset=["source", "target"])
    rows = rows.merge(firm_key.pairs.set_axis(["firm", "source"], axis=1), on="source")
    return rows.merge(price_key.pairs.set_axis(["target", "key"], axis=1), "left", on="target")


def _get_securities(prices: Input, key_role: str) -> pd.Series:
    """Return the label of each row's security, which survives a change of ticker or CUSIP."""
    frame = prices.frame
    complete = [r for r in ("permno", "gvkey") if r in frame and frame[r].notna().mean() > 0.99]
    securities = frame[complete[0] if complete else key_role]
    if "issue" not in frame or "permno" in complete:
        return securities
    issues = frame["issue"].cat
    combined = securities.cat.codes.astype(np.int64) * (len(issues.categories) + 1) + issues.codes
    codes, _ = pd.factorize(combined.where(securities.notna()))
    return (
        pd.Series(pd.Categorical(codes), frame.index).cat.rename_categories(str).where(codes >= 0)
    )


def _list_securities(prices: Input, securities: pd.Series, key_role: str) -> pd.DataFrame:
    """Return each ``key`` of each ``security``, and whether it ``is_current`` on its last day."""
    frame = prices.frame
    if securities.equals(frame[key_role]) and "header_cusip" not in frame:
        labels = securities.cat.categories.astype("string")
        return pd.DataFrame({"key": labels, "security": labels, "is_current": True})
    frame = select_kept_rows(frame.assign(security=securities))
    roles = [key_role, *(["header_cusip"] if key_role == "cusip" else [])]
    extra = ["issue"] if "issue" in frame else []
    parts = [
        frame.groupby([role, "security", *extra], observed=True, dropna=False)["date"]
        .max()
        .reset_index()
        .rename(columns={role: "key"})
        .astype(dict.fromkeys(["key", "security", *extra], "string"))
        for role in roles
        if role in frame
    ]
    listings = pd.concat(parts).dropna(subset=["key", "security"])
    last_dates = listings.groupby("security")["date"].transform("max")
    listings["is_current"] = listings.pop("date") == last_dates
    if extra:  # Compustat numbers a firm's issues from 01, which is the primary one if it trades
        listings["rank"] = listings["issue"].str.zfill(3).rank(method="dense")
    return listings.drop_duplicates(["key", "security"])


def _screen_tickers(
    firms: pd.DataFrame, links: pd.DataFrame, listings: pd.DataFrame
) -> pd.DataFrame:
    """Exclude the rows of ``firms`` whose ticker is reused, and return the usable ``listings``."""
    reused = listings["key"][listings["key"].duplicated()] if "rank" not in listings else []
    is_reused = firms["firm"].isin(links["firm"][links["key"].isin(reused)])
    for role in (role for role in _PERMANENT_ROLES if role in firms):
        is_reused |= firms.groupby("firm", observed=True)[role].transform("nunique") > 1
    add_exclusion(firms, is_reused, "ticker is reused by several firms; join on CUSIP or data.link")
    # Compustat gives a firm's latest ticker, which another security may have had before.
    return listings[listings["is_current"]] if "gvkey" in firms else listings


def _find_primary_issues(firms: pd.DataFrame, links: pd.DataFrame) -> np.ndarray:
    """Find the links to the issue that the earnings name, as Compustat's IID does."""
    if "issue" not in firms:
        return np.zeros(len(links), bool)
    stated, linked = (
        pd.MultiIndex.from_arrays(
            [table["firm"].astype("string"), table["issue"].astype("string").str.zfill(3)]
        )
        for table in (firms[["firm", "issue"]].dropna().drop_duplicates(), links)
    )
    return linked.isin(stated)
