"""The real tasks: events held out by date, and two panels held out by firm."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_peers import Budget, boosting
from common import read_real_events


@dataclass(frozen=True, eq=False)
class RealTask:
    """Has the parts of a simulated `Task` that the tools need. Its risk is 1 - held-out R²."""

    name: str
    fitting: pd.DataFrame
    held_out: pd.DataFrame
    is_held_out = True
    r2 = "real"

    @property
    def rows(self) -> int:
        return len(self.fitting)

    @property
    def fresh(self) -> pd.DataFrame:
        return self.held_out.drop(columns="y")

    @cached_property
    def noise(self) -> float:
        """The true level is unknown, so gradient boosting's errors stand in."""
        inputs, y = self.sample(0)
        return float((y - boosting(inputs, y, 0, Budget(0, 0))[0].predict(inputs)).std())

    def sample(self, _seed: int) -> tuple[pd.DataFrame, np.ndarray]:
        return self.fitting.drop(columns="y"), self.fitting["y"].to_numpy(copy=True)

    def excess_risk(self, predicted: np.ndarray) -> float:
        y = self.held_out["y"].to_numpy()
        risk = ((y - predicted) ** 2).sum() / ((y - self.fitting["y"].mean()) ** 2).sum()
        return float(risk) if np.isfinite(risk) else np.inf


def real_tasks(folder: Path) -> list[RealTask]:
    events = read_real_events(folder / "events/events_with_car.csv.gz")
    table = pd.DataFrame({"x": 100 * events["surprise"], "y": 100 * events["car"]})
    tasks = [_split("events", table, events["date"] > events["date"].quantile(0.7), ["x"])]
    for name in ("panel_sec", "panel_simfin"):
        panel = pd.read_csv(folder / name / "firm_years.csv.gz", dtype={"ticker": str})
        panel = panel.query("shares > 0").dropna(subset=["ticker", "price", "eps", "bvps"])
        table = panel[["eps", "bvps"]].assign(size=np.log(panel["shares"]), y=panel["price"])
        firms = panel["ticker"].drop_duplicates().sample(frac=0.3, random_state=0)
        tasks.append(_split(name, table, panel["ticker"].isin(firms), list(table)))
    return tasks


def _split(name: str, table: pd.DataFrame, is_held: pd.Series, clipped: list[str]) -> RealTask:
    """Winsorised at the fitting rows' 1% limits."""
    limits = table.loc[~is_held, clipped].quantile([0.01, 0.99])
    table = table.assign(**{column: table[column].clip(*limits[column]) for column in clipped})
    return RealTask(name, table[~is_held], table[is_held])
