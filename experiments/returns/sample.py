"""The study's sample: events split into fitting and held-out rows, with winsorising limits."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from erclab.analysis.samples.holdout import last_by_date, random_share
from erclab.analysis.samples.periods import periods_of
from erclab.analysis.samples.winsorising import winsor_limits
from erclab.experiments.returns.config import Returns
from erclab.experiments.returns.data_config import CONTROL
from erclab.experiments.returns.inputs import MIN_ROWS
from erclab.primitives.errors import InputError


@dataclass(frozen=True)
class Sample:
    """The rows of the study. ``held_out`` is empty if the sample is too small to split."""

    fitting: pd.DataFrame
    held_out: pd.DataFrame
    limits: tuple[float, float]
    split: str  # "date", "random" or "none"
    period_units: dict[str, str]  # of each part and of "all" rows, if there are dates

    def whole(self, period: str | None = None) -> pd.DataFrame:
        """Both parts, with the column ``held_out``; and periods of one unit, if that is given."""
        rows = pd.concat([self.fitting.assign(held_out=False), self.held_out.assign(held_out=True)])
        if period is not None and "date" in rows:
            rows["period"] = periods_of(rows["date"], period)[0].to_numpy()
        return rows

    def typical_surprises(self) -> np.ndarray:
        """The quartiles of the negative and of the positive surprises, around zero."""
        x = self.fitting["surprise"].clip(*self.limits)
        sides = [side.quantile([0.25, 0.5, 0.75]) for side in (x[x < 0], x[x > 0]) if len(side)]
        return np.sort([*np.concatenate(sides), *[0.0] * (len(sides) - 1)])


def prepare_sample(events: pd.DataFrame, options: Returns, seed: int) -> Sample:
    """Hold rows out, and then set the winsorising limits from the other rows alone."""
    # In an order of their own, so that the file's cannot matter.
    keys = [role for role in ("date", "firm", "surprise", "car") if role in events]
    frame = events.sort_values(keys, kind="stable")
    is_held_out, split = _hold_out(frame, options, seed)
    # Centred, so that every formula is the curve at the controls' means.
    for control in frame.filter(like=CONTROL):
        fitted = frame[~is_held_out]
        frame[control] -= np.average(fitted[control], weights=fitted.get("weight"))
    parts, units = {"fitting": frame[~is_held_out], "held_out": frame[is_held_out]}, {}
    for name, rows in parts.items():
        if "date" in rows and len(rows):
            periods, units[name] = periods_of(rows["date"], options.period)
            parts[name] = rows.assign(period=periods)
    if "date" in frame:
        units["all"] = periods_of(frame["date"], options.period)[1]
    fitting = parts["fitting"]
    limits = winsor_limits(fitting["surprise"], options.winsorise)
    if limits[0] == limits[1] or fitting["car"].nunique() == 1:
        raise InputError(
            "The surprise or the return is constant on the fitting rows, after winsorising. "
            "Lower returns.winsorise or returns.holdout, and check those columns."
        )
    return Sample(fitting, parts["held_out"], limits, split, units)


def _hold_out(frame: pd.DataFrame, options: Returns, seed: int) -> tuple[np.ndarray, str]:
    share, rows = options.holdout, len(frame)
    if rows < options.holdout_min_rows or min(share, 1 - share) * rows < MIN_ROWS:
        return np.zeros(rows, bool), "none"
    # An event is known only when its window ends.
    if role := next((role for role in ("window_end", "date") if role in frame), None):
        is_late = last_by_date(frame[role], share)
        if min(is_late.sum(), (~is_late).sum()) >= max(MIN_ROWS, min(share, 1 - share) * rows / 3):
            return is_late, "date"
    return random_share(rows, share, seed), "random"
