"""Measure how often the validation step refuses or drops valid events.

Usage: python benchmarks/validation_false_alarms.py EVENTS [PRICES]

EVENTS has ticker, date, actual, estimate, price_m2 and car_m1_p1. PRICES is a Parquet file of
ticker, date and close, from which returns over longer windows are computed.
"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from erclab.analysis.datasets.event_table import validate_events
from erclab.analysis.datasets.validation import ValidationError

SAMPLE_COUNT = 200
COLUMNS = ["firm", "date", "surprise", "car"]


def load_events(path: str) -> pd.DataFrame:
    """Read the events, with the surprise scaled by price."""
    events = pd.read_csv(path, parse_dates=["date"], keep_default_na=False)
    events["difference"] = events["actual"] - events["estimate"]
    events["surprise"] = events["difference"] / events["price_m2"]
    return events.rename(columns={"ticker": "firm", "car_m1_p1": "car"})


def compute_long_returns(events: pd.DataFrame, prices: pd.DataFrame, days: int) -> pd.DataFrame:
    """Set ``car`` to the return over ``days`` trading days, less the month's median."""
    prices = prices.sort_values(["firm", "date"])
    later = prices.groupby("firm", observed=True)["close"].shift(-days)
    returns = prices.assign(car=later / prices["close"] - 1).drop(columns="close")
    joined = events.drop(columns="car").merge(returns).dropna(subset="car")
    months = joined["date"].dt.to_period("M")
    return joined.assign(car=joined["car"] - joined.groupby(months)["car"].transform("median"))


def draw_samples(events: pd.DataFrame, row_count: int) -> Iterator[pd.DataFrame]:
    """Yield random rows and contiguous rows (whole firms) in turn."""
    generator = np.random.default_rng(row_count)
    for _ in range(SAMPLE_COUNT // 2):
        yield events.sample(row_count, random_state=generator).sort_index()
        start = generator.integers(len(events) - row_count)
        yield events[start : start + row_count]


def print_rates(label: str, samples: Iterable[pd.DataFrame], columns: list[str] = COLUMNS) -> None:
    """Print the counts of refusals and unit conversions, and the fraction of rows dropped."""
    counts: Counter[str] = Counter()
    causes = []
    for sample in samples:
        counts["samples"] += 1
        try:
            events = validate_events(sample[columns])
        except ValidationError as error:
            causes.append(error.problems[0].cause)
            continue
        counts.update(rows=len(sample), dropped=len(events.dropped))
        counts["converted"] += events.car_unit != "decimal"
    print(
        f"{label:<46} samples {counts['samples']:>5}  refused {len(causes):>3}  converted "
        f"{counts['converted']}  dropped {counts['dropped'] / max(counts['rows'], 1):.3%}",
        *causes[:2],
        sep="\n    ",
    )


def main() -> None:
    events = load_events(sys.argv[1])
    print_rates("all events", [events])
    print_rates("all events, no identifiers", [events], COLUMNS[2:])
    for key in ("date", "surprise", "car", "price_m2"):
        print_rates(f"all events, sorted by {key}", [events.sort_values(key)])
    print_rates("all events, rounded to 4 decimals", [events.round({"surprise": 4, "car": 4})])
    for row_count in (75, 300, 1000, 3000):
        print_rates(f"{row_count} rows", draw_samples(events, row_count))
        print_rates(
            f"{row_count} rows, no identifiers", draw_samples(events, row_count), COLUMNS[2:]
        )
    print_rates("single firms", (rows for _, rows in events.groupby("firm") if len(rows) >= 20))
    dispersion = events.groupby("firm")["difference"].transform("std")
    scales = {
        "unscaled": events["difference"],
        "scaled by forecast": events["difference"] / events["estimate"].abs(),
        "standardised": events["difference"] / dispersion,
        "deciles": np.ceil(events["surprise"].rank(pct=True) * 10),
    }
    for name, surprise in scales.items():
        scaled = events.assign(surprise=surprise)[np.isfinite(surprise)]
        print_rates(f"surprise {name}", [scaled])
        print_rates(f"surprise {name}, 300 rows", draw_samples(scaled, 300))
    if len(sys.argv) > 2:
        prices = pd.read_parquet(sys.argv[2]).set_axis(["firm", "date", "close"], axis=1)
        prices["date"] = pd.to_datetime(prices["date"]).astype(events["date"].dtype)
        for days in (60, 250, 750):
            long = compute_long_returns(events, prices, days)
            print_rates(f"{days}-day returns", [long])
            print_rates(f"{days}-day returns, 300 rows", draw_samples(long, 300))


if __name__ == "__main__":
    main()
