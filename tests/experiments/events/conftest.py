"""Simulated downloads with a known response, and a quick way to build their events."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from erclab.analysis import EventSettings
from erclab.experiments.config import NO_COLUMN
from erclab.experiments.context import Context
from erclab.experiments.events.config import Columns, Data
from erclab.experiments.events.study import events_from_files

TRUE_ERC = 6


@dataclass(frozen=True)
class Downloads:
    """The DataFrame or file of each input, and the options that the user passes with them."""

    earnings: pd.DataFrame
    prices: pd.DataFrame
    market: pd.DataFrame
    link: pd.DataFrame | None = None
    actuals: pd.DataFrame | None = None
    adjustments: pd.DataFrame | None = None
    factors: pd.DataFrame | None = None
    options: tuple[str, ...] = ()

    def build(self, *overrides):
        """Run ``study=events`` without Hydra, whose start-up would dominate these tests."""
        groups = {"events": {}, "data": {}, "data.columns": {}}
        for override in (*self.options, *overrides):
            option, _, text = override.partition("=")
            group, _, name = option.rpartition(".")
            value = yaml.safe_load(text)
            if group == "data.columns":
                name, value = name.replace("return", "return_"), text if value else NO_COLUMN
            groups[group][name] = value
        data = Data(**groups["data"], columns=Columns(**groups["data.columns"]))
        sources = {k: v for k, v in vars(self).items() if isinstance(v, pd.DataFrame | Path)}
        return events_from_files(data, EventSettings(**groups["events"]), Context(sources))

    def replace(self, **changes):
        return replace(self, **changes)


def simulate_downloads(seed=0, firm_count=24, quarter_count=12):
    """Return clean plain tables. Every announcement is after the close, and no firm splits."""
    rng = np.random.default_rng(seed)
    ends = pd.date_range("2018-03-31", periods=quarter_count, freq="QE")
    days = pd.bdate_range(ends[0] - pd.Timedelta(days=60), ends[-1] + pd.Timedelta(days=120))
    market_returns = rng.normal(0, 0.008, len(days))
    earnings, prices = [], []
    for index in range(firm_count):
        ticker, first_close = f"F{index:02}", rng.uniform(30, 90)
        returns = market_returns + rng.normal(0, 0.01, len(days))
        positions = days.searchsorted(ends) + rng.integers(14, 30, quarter_count)
        estimates = (first_close * rng.normal(0.015, 0.0007, quarter_count)).round(2)
        actuals = (estimates + first_close * rng.normal(0, 0.002, quarter_count)).round(2)
        for position, difference in zip(positions, actuals - estimates, strict=True):
            close = first_close * np.exp(returns[:position].sum())
            returns[position + 1] += TRUE_ERC * difference / close + rng.normal(0, 0.025)
        closes = first_close * np.exp(returns.cumsum())
        prices.append(pd.DataFrame({"ticker": ticker, "date": days, "close": closes.round(2)}))
        columns = {"ticker": ticker, "date": days[positions], "period_end": ends, "timing": "AMC"}
        earnings.append(pd.DataFrame(columns | {"actual": actuals, "estimate": estimates}))
    market = pd.DataFrame({"date": days, "close": 1000 * np.exp(market_returns.cumsum())})
    return Downloads(*(pd.concat(t, ignore_index=True) for t in (earnings, prices)), market)


@pytest.fixture(scope="session")
def simulate():
    return simulate_downloads


@pytest.fixture(scope="session")
def cases(real_data):
    directory = real_data.parent / "cases" / "downloads"
    if not directory.is_dir():
        pytest.skip("needs the directory of faulty downloads beside the checkout")
    return directory
