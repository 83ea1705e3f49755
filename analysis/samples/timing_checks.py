"""Tests of whether prices move on the day that the timing labels say, and their correction."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from erclab.analysis.datasets.validation import Validator
from erclab.analysis.samples.abnormal_returns import DailyReturns
from erclab.analysis.samples.event_settings import EventSettings
from erclab.analysis.samples.event_windows import day_zero
from erclab.analysis.samples.timing import AFTER, BEFORE, UNKNOWN, day_numbers

_PROFILE_DAYS = 5
_ALPHA, _EXEMPTION_ALPHA = 0.05, 0.01
_MAX_WARNINGS = 3
# Volatility persists, so the day after a reaction has some excess move, as a fraction of its own.
_MAX_SPILLOVER = 0.35
_MIN_T_VALUE, _MIN_EVENTS = 3, 20
_GROUP_TYPES = {
    **{"firm": "string", "timing": "string", "first": "datetime64[s]", "last": "datetime64[s]"},
    **{"events": int, "contradicted": int, "p": float, "corrected": int},
}


def reaction_profile(daily: DailyReturns, events: pd.DataFrame) -> pd.DataFrame:
    """The mean absolute market-adjusted ``move`` on each ``day`` near day 0, by ``timing``."""
    days = np.arange(-_PROFILE_DAYS, _PROFILE_DAYS + 1)
    returns = daily.compute_market_adjusted(events["security"], events["day0"] + days[0], len(days))
    means = pd.DataFrame(np.abs(returns), columns=days).groupby(events["timing"].to_numpy()).mean()
    profile = means.rename_axis("timing").reset_index().melt("timing", None, "day", "move")
    return profile.astype({"day": int})


def correct_timing(
    validator: Validator, daily: DailyReturns, settings: EventSettings
) -> pd.DataFrame:
    """Test the timing labels against the returns, and reverse those that are clearly wrong.

    News before the close should move the price more on its day than on the next, and news after
    the close less. Each label is tested overall, in each year and for each firm, by a sign test
    with Bonferroni's correction. A contradicted group is reversed if its labelled day shows hardly
    any reaction, apart from the firms and the first or last dates that support the label.

    Parameters
    ----------
    validator
        The announcements: ``firm``, ``security``, ``date`` and ``timing``.
    daily
        The returns.
    settings
        Labels are changed only if its ``timing`` is "auto".

    Returns
    -------
    pandas.DataFrame
        One row per contradicted group: ``firm`` (missing for all firms), ``timing``, ``first``,
        ``last``, ``events``, ``contradicted``, ``p`` and the number ``corrected``.
    """
    rows = validator.rows.sort_values(["date", "security"])
    events = rows[["firm", "date", "timing"]].join(
        _measure_reactions(daily, rows.assign(timing=BEFORE))
    )
    events = events.dropna(subset=["same_day", "next_day"], how="all")
    events = events.assign(year=events["date"].dt.year, is_corrected=False)
    scopes = [[], ["year"], ["firm"]] if events["firm"].nunique() > 1 else [["firm"]]
    records = []
    for scope in scopes:
        gaps = (events["next_day"] - events["same_day"]) * np.where(
            events["timing"] == AFTER, -1, 1
        )
        events["vote"] = np.sign(gaps).where(events["is_trading_day"]).fillna(0)
        candidates = events[~events["is_corrected"]]
        groups = candidates.groupby([*scope, "timing"], observed=True)
        p_values = _test_signs(candidates["vote"], groups.ngroup())
        for number in p_values.index[p_values * len(p_values) * len(scopes) < _ALPHA]:
            group = candidates[groups.ngroup() == number]
            wrong = _select_wrong_labels(group) if settings.timing == "auto" else group.index[:0]
            label = group["timing"].iloc[0]
            events.loc[wrong, ["timing", "is_corrected"]] = (
                BEFORE if label == AFTER else AFTER,
                True,
            )
            firm = group["firm"].iloc[0] if scope == ["firm"] else None
            counts = (group["vote"] != 0).sum(), (group["vote"] > 0).sum()
            dates = group["date"].min(), group["date"].max()
            records.append((firm, label, *dates, *counts, p_values[number], len(wrong)))
    validator.ledger.assign(timing=events["timing"].combine_first(rows["timing"]))
    table = pd.DataFrame(records, columns=list(_GROUP_TYPES)).astype(_GROUP_TYPES)
    table = table.sort_values("p", kind="stable", ignore_index=True)
    _describe_groups(validator, table, settings)
    return table


def check_window_coverage(
    validator: Validator, daily: DailyReturns, settings: EventSettings
) -> None:
    """Record a problem if many reactions fall on a day next to day 0 that the window omits."""
    rows, days = validator.rows, settings.days()
    if settings.timing != "auto" or days is None or not days[0] <= 0 <= days[1]:
        return
    for is_after, is_omitted in ((False, days[1] == 0), (True, days[0] == 0)):
        group = rows[(rows["timing"] == AFTER) == is_after]
        if not is_omitted or len(group) < _MIN_EVENTS:
            continue
        moves = _measure_reactions(daily, group.assign(timing=BEFORE))
        moves = moves[moves["is_trading_day"]].dropna()
        inside, outside = ("next_day", "same_day") if is_after else ("same_day", "next_day")
        std_error = moves[outside].std() / np.sqrt(max(len(moves), 1))
        if moves[outside].mean() > max(
            _MIN_T_VALUE * std_error, _MAX_SPILLOVER * moves[inside].mean()
        ):
            validator.add_problem(
                f"Many prices react on day {'-1' if is_after else '+1'}, which the window omits, "
                "so the timing of many announcements is unknown or wrong.",
                f"Set 'events.window=[{min(days[0], -1)},{max(days[1], 1)}]', or name the timing "
                "with data.columns.timing=NAME. events.timing=given accepts it.",
            )


def _measure_reactions(daily: DailyReturns, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the absolute move on the announcement's day and the next, less the usual move."""
    market = daily.market
    positions = day_zero(rows, market)
    width = 2 * _PROFILE_DAYS + 2
    moves = np.abs(
        daily.compute_market_adjusted(rows["security"], positions - _PROFILE_DAYS, width)
    )
    usual = pd.DataFrame(np.delete(moves, np.arange(-1, 3) + _PROFILE_DAYS, axis=1)).mean(axis=1)
    usual = usual.fillna(0).to_numpy()
    columns = {
        "same_day": moves[:, _PROFILE_DAYS] - usual,
        "next_day": moves[:, _PROFILE_DAYS + 1] - usual,
        "is_trading_day": market.days.take(positions, mode="clip") == day_numbers(rows["date"]),
    }
    return pd.DataFrame(columns, rows.index)


def _test_signs(votes: pd.Series, groups: pd.Series) -> pd.Series:
    """Return each group's one-sided p-value for an excess of positive ``votes``."""
    counts = pd.DataFrame({"positive": votes > 0, "total": votes != 0})
    counts = counts.groupby(groups, observed=True).sum()
    return pd.Series(bdtrc(counts["positive"] - 1, counts["total"], 0.5), counts.index)


def _select_wrong_labels(group: pd.DataFrame) -> pd.Index:
    """Return the rows to reverse, of a group in date order whose ``vote`` is mostly positive."""
    sums = np.append(0, group["vote"].cumsum())
    stop = (sums - np.minimum.accumulate(sums)).argmax()
    start = sums[: stop + 1].argmin()
    parts = pd.Series(np.searchsorted([start, stop], np.arange(len(group)), "right"), group.index)
    is_exempt = pd.Series(False, group.index)
    for keys in (parts, group["firm"]):
        is_exempt |= keys.isin((p := _test_signs(-group["vote"], keys)).index[p < _EXEMPTION_ALPHA])
    group = group[~is_exempt]
    tested = group[group["vote"] != 0]
    labelled, other = sorted([tested["same_day"].mean(), tested["next_day"].mean()])
    return group.index if labelled < _MAX_SPILLOVER * other else group.index[:0]


def _describe_groups(validator: Validator, groups: pd.DataFrame, settings: EventSettings) -> None:
    if unknown_count := (validator.rows["timing"] == UNKNOWN).sum():
        validator.add_note(
            f"{unknown_count:,} announcement(s) have no time of day, and are taken as made before "
            "the close."
        )
    warnings = validator.ledger.warnings
    for group in groups.head(_MAX_WARNINGS).itertuples():
        whose = "" if pd.isna(group.firm) else f" of {group.firm}"
        day, correct = ("day itself", BEFORE) if group.timing == AFTER else ("next day", AFTER)
        if group.corrected:
            outcome = (
                f"{group.corrected:,} were changed to '{correct}'; events.timing=given keeps them."
            )
        elif settings.timing == "auto":
            outcome = "Prices react on both days, so the window must include both."
        else:
            outcome = "events.timing=auto corrects them."
        warnings.append(
            f"The timing labels look wrong: of {group.events:,} announcements{whose} with the "
            f"timing '{group.timing}', from {group.first:%Y-%m-%d} to {group.last:%Y-%m-%d}, "
            f"{group.contradicted:,} have the larger move on the {day}. {outcome}"
        )
    if (other_count := len(groups) - _MAX_WARNINGS) > 0:
        warnings.append(f"The returns contradict the timing of {other_count:,} more group(s).")
