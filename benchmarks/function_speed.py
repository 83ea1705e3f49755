"""CPU seconds of every public function, on simulated input of the usual size and of ten times that.

    python benchmarks/function_speed.py [NAME ...]

Each is first called on the usual size, so a first call's imports and loading stand apart. The
functions that run or load a whole study are in command_speed.py.
"""

import inspect
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import cpu_seconds, show
from events_scale import simulated as simulated_downloads
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_limits

from erclab import analysis as a
from erclab import experiments as e

Calls = dict[str, Callable[[], Any]]
_WHOLE_STUDIES = {"simulation_study", "consistency_study", "forecast_study"}


def of_events(times: int, folder: Path) -> Calls:
    """Usually 5,000 events."""
    events = a.simulate_events(5000 * times)
    events["surprise"] = events["surprise"].clip(*events["surprise"].quantile([0.01, 0.99]))
    x, y, dates, firms = (events[name] for name in ("surprise", "car", "date", "firm"))
    panel = {"firm": firms, "period": dates.dt.to_period("Q")}
    line, curve, jump = (
        a.fit_formula(text, events, "car", **panel)
        for text in ("a + b*surprise", "a + b*atan(c*surprise)", "a + b*sign(surprise)")
    )
    grid, formula = np.linspace(x.min(), x.max(), 200 * times), curve.formula
    events.to_csv(path := folder / "events.csv", index=False)
    pairs = (
        *(a.clarke_test, a.compare_fits, a.cox_test, a.encompassing_test, a.is_nested),
        *(a.j_regression, a.j_test, a.p_test, a.vuong_test, a.vuong_variance_test),
    )
    return {
        **{test.__name__: lambda test=test: test(jump, curve) for test in pairs},
        **{
            band.__name__: lambda band=band: band(curve, grid)
            for band in (a.curve_band, a.erc_band, a.predict_return)
        },
        "simulate_events": lambda: a.simulate_events(len(events)),
        "FormulaSearch": lambda: a.FormulaSearch().fit(events[["surprise"]], y),
        "search_formula": lambda: a.search_formula({"x": x}, y, absorb=["firm", "period"], **panel),
        "fit_formula": lambda: a.fit_formula("a + b*atan(c*surprise)", events, "car", **panel),
        "fit_benchmarks": lambda: a.fit_benchmarks(events, "surprise", "car", **panel),
        "estimate_erc": lambda: a.estimate_erc(x, y, **panel),
        "estimate_response_curve": lambda: a.estimate_response_curve(x, y, **panel).evaluate(grid),
        "validate_events": lambda: a.validate_events(events),
        "fit_by_group": lambda: a.fit_by_group(curve, firms),
        "erc": lambda: a.erc(formula, x),
        "jump_at_zero": lambda: a.jump_at_zero(jump.formula),
        "shape_of": lambda: a.shape_of(formula, x),
        "is_same_form": lambda: a.is_same_form(formula, "tanh(surprise)", {"surprise": x}),
        "response_error": lambda: a.response_error(formula, line.formula, x),
        "loess": lambda: a.loess(x[::10], y[::10]),  # it takes 5,000 rows at most
        "cleveland_devlin_test": lambda: a.cleveland_devlin_test(line, curve),
        "reset_test": lambda: a.reset_test(line),
        "nonlinearity_test": lambda: a.nonlinearity_test(x, y, **panel),
        "split_test": lambda: a.split_test(x, y, **panel),
        "rolling_evaluation": lambda: a.rolling_evaluation(x, y, dates),
        "stability": lambda: a.stability(formula, x, y, repeats=4),
        "compare_on_events": lambda: a.compare_on_events(events, a.CompareSettings(trees=100)),
        "journal_table": lambda: e.journal_table({"Line": line, "Curve": curve}, "Fits", "All"),
        "apply_formula": lambda: e.apply_formula(formula, events),
        "read_events": lambda: e.read_events(path),
    }


def of_losses(times: int, _folder: Path) -> Calls:
    """Usually 2,000 periods of 20 models."""
    losses = pd.DataFrame(np.random.default_rng(0).chisquare(3, (2000 * times, 20)))
    races = a.reality_check, a.spa_test, a.step_m
    return {
        **{r.__name__: lambda r=r: r(losses[0], losses.iloc[:, 1:]) for r in races},
        "model_confidence_set": lambda: a.model_confidence_set(losses),
        "diebold_mariano": lambda: a.diebold_mariano(losses[0], losses[1]),
        "block_length": lambda: a.block_length(losses[0]),
    }


def of_panel(times: int, folder: Path) -> Calls:
    """Usually one year of 1,000 firms, and forests of 100 trees."""
    panel = a.simulate_panel(1000 * times, 1)
    sample, years_of_firms = a.prepare_firm_years(panel), a.simulate_panel(300 * times, 3)
    inputs, price = sample.rows[["eps", "bvps"]], sample.rows["price"]
    forest = RandomForestRegressor(100, min_samples_leaf=5, random_state=0).fit(inputs, price)
    grid, years = np.linspace(0, 4, 50), pd.DataFrame({"year": range(50 * times), "erc": 10.0})
    panel.to_csv(path := folder / "panel.csv", index=False)
    days = pd.bdate_range("2000-01-01", periods=1000 * times)
    pd.DataFrame({"date": days, "yield": 4.5}).to_csv(yields := folder / "yields.csv", index=False)
    return {
        "simulate_panel": lambda: a.simulate_panel(1000 * times, 1),
        "prepare_firm_years": lambda: a.prepare_firm_years(panel),
        "linear_ercs": lambda: a.linear_ercs(sample),
        "ercs_by_decile": lambda: a.ercs_by_decile(sample),
        "subsample_tests": lambda: a.subsample_tests(sample),
        "residuals_by_decile": lambda: a.residuals_by_decile(sample, price, ["eps"]),
        "forest_ercs": lambda: a.forest_ercs(sample, replace(a.DEFAULT_DESIGN, trees=100)),
        "compare_predictors": lambda: a.compare_predictors(sample, trees=100),
        "compare_on_panel": lambda: a.compare_on_panel(
            years_of_firms, a.CompareSettings(trees=100)
        ),
        "ice_curves": lambda: a.ice_curves(forest, inputs, 0, grid),
        "dependence_surface": lambda: a.dependence_surface(forest, inputs, [0, 1], [grid, grid]),
        "risk_premia": lambda: a.risk_premia(years, 0.04),
        "read_panel": lambda: e.read_panel(path),
        "read_yields": lambda: e.read_yields(yields),
    }


def of_downloads(times: int, folder: Path) -> Calls:
    """Usually 100 firms' prices on 1,600 days."""
    earnings, prices, market = simulated_downloads(100 * times)
    accounts = accounts_of(prices)
    prices.to_csv(path := folder / "prices.csv", index=False)
    return {
        "build_events": lambda: a.build_events(earnings, prices, market),
        "build_panel": lambda: a.build_panel(accounts, prices, as_traded=True),
        "read_input": lambda: e.read_input(path, "prices"),
    }


def accounts_of(prices: pd.DataFrame) -> pd.DataFrame:
    ends = pd.DataFrame({"period_end": pd.date_range("2011-12-31", periods=6, freq="YE")})
    accounts = prices[["firm"]].drop_duplicates().merge(ends, how="cross")
    income = np.random.default_rng(0).normal(3e6, 1e6, len(accounts)).round()
    return accounts.assign(income=income, equity=2e7, shares=1e6)


def main(only: list[str]) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as usual, tempfile.TemporaryDirectory() as large:
        for make in (of_events, of_losses, of_panel, of_downloads):
            small, big = make(1, Path(usual)), make(10, Path(large))
            for name in filter(lambda name: not only or name in only, small):
                calls = small[name], small[name], big[name]
                rows.append((name, *(cpu_seconds(call)[0] for call in calls)))
                print(*rows[-1], file=sys.stderr, flush=True)
    table = pd.DataFrame(rows, columns=["function", "first_call", "usual", "ten_times"])
    show(table.assign(growth=table["ten_times"] / table["usual"]).sort_values("ten_times"))
    public = {name for name in a.__all__ if inspect.isfunction(getattr(a, name))}
    if not only and (missing := public - set(table["function"]) - _WHOLE_STUDIES):
        sys.exit(f"Not timed: {', '.join(sorted(missing))}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:])
