"""The options that were set in a study and could not act, for a caution to name."""

from collections.abc import Collection, Iterator
from typing import Any

from erclab.analysis.datasets.event_table_checks import EventChecks
from erclab.analysis.datasets.panel_checks import PanelChecks
from erclab.experiments.compare.config import PANEL_ONLY
from erclab.experiments.config import changed
from erclab.experiments.events.config import Columns as DownloadColumns
from erclab.experiments.reading.layouts import layouts_of
from erclab.experiments.results import StudyResult
from erclab.primitives.settings import PRESETS

# A reason, and the options that it keeps from acting.
Idle = Iterator[tuple[str, list[str]]]

_UNSEEDED = ("apply", "events", "panel", "rerun", "summary")
_LAGGED = ("newey_west", "driscoll_kraay", "fama_macbeth")
_ESTIMATION = ("estimation_days", "estimation_gap", "min_estimation_days")
_YIELD_ROLES = ("rate_date", "rate")
_OF_DOWNLOADS = ("as_traded", "accept_adjusted", "annual", "market_series")


def unused_options(config: Any, sources: Collection[str], result: StudyResult) -> dict[str, list]:
    """Their names by the reason, each under the first that holds. ``sources`` were given."""
    reasons: dict[str, str] = {}
    for rule in _RULES:
        for reason, names in rule(config, sources, result):
            reasons |= {name: reason for name in names if name not in reasons}
    return {why: [name for name in reasons if reasons[name] == why] for why in reasons.values()}


def _of_seed(config: Any, *_: Any) -> Idle:
    if config.study in _UNSEEDED and config.seed:
        yield f"study={config.study} draws no random numbers of its own", ["seed"]


def _of_levels(config: Any, sources: Collection[str], _: StudyResult) -> Idle:
    if config.study == "levels" and "yields" not in sources:
        columns = changed(config.data.columns, "data.columns", _YIELD_ROLES)
        yield "data.yields is not set", changed(config.data, "data", ["yield_unit"]) + columns


def _of_events(config: Any, sources: Collection[str], result: StudyResult) -> Idle:
    if not (events := getattr(config, "events", None)):
        return
    if "earnings" not in sources:
        roles = [role for role in vars(DownloadColumns()) if role not in ("firm", "date")]
        names = changed(events, "events") + changed(config.data, "data", _OF_DOWNLOADS)
        names += changed(config.data.columns, "data.columns", roles)
        names += [f"data.{name}" for name in ("actuals", "adjustments") if name in sources]
        yield "the events were not built from downloads", names
        return
    if events.model != "fama_french" and "factors" in sources:
        yield "events.model is not fama_french", ["data.factors"]
    if events.model == "market_adjusted":
        yield "events.model=market_adjusted fits nothing", changed(events, "events", _ESTIMATION)
    if not events.reads_timing():
        names = changed(events, "events", ["close"])
        names += changed(config.data.columns, "data.columns", ["timing"])
        yield f"events.timing={events.timing} overrides every time", names
    if result.results.get("events", result.results)["settings"]["expectation"] == "random_walk":
        names = changed(events, "events", ["consensus", "forecast_days"])
        yield "the expectation is a random walk", names
    read = result.tables["readings"].query("input == 'earnings'")
    if events.scale == "forecast":
        names = changed(events, "events", ["currency"])
        yield "events.scale=forecast does not use the price", names
    if "forecast date" not in set(read["role"]):
        yield "the forecasts have no dates", changed(events, "events", ["forecast_days"])
    if not {"analyst", "mean estimate"} & set(read["role"]):
        yield "the earnings give only one consensus", changed(events, "events", ["consensus"])
    if not any(
        one.keep_annual for one in layouts_of("earnings") if one.title in set(read["layout"])
    ):
        yield "the earnings are not from I/B/E/S", changed(config.data, "data", ["annual"])


def _of_returns(config: Any, sources: Collection[str], result: StudyResult) -> Idle:
    if config.study != "returns":
        return
    options, tests, sample = config.returns, config.tests, result.results["sample"]
    if "earnings" in sources:
        names = changed(config.data.columns, "data.columns", ["surprise", "car", "window_end"])
        yield "the events were built from downloads", names
    if options.cov not in _LAGGED:
        yield f"returns.cov={options.cov} takes no lags", changed(options, "returns", ["lags"])
    if "date" not in sample["columns"]:
        yield "the events have no dates", changed(options, "returns", ["period"])
    if not options.holdout:
        yield "returns.holdout is 0", changed(options, "returns", ["holdout_min_rows"])
    elif result.results["rows"] < options.holdout_min_rows:
        yield "there are too few rows to hold any out", changed(options, "returns", ["holdout"])
    if "snooping" not in result.tables:
        yield "no test of data snooping ran", changed(tests, "tests", ["resamples"])
    if not {"windows", "window_tests"} & result.tables.keys():
        # With dates to search in, it was their number that left none.
        names = ["windows"] * bool(tests.windows and sample["split"] == "random")
        yield "no windows were searched", changed(tests, "tests", [*names, "window_scheme"])
    if "bootstrap" not in set(result.tables["valid_tests"]["method"]):
        yield "no test was a bootstrap", changed(tests, "tests", ["draws"])


def _of_compare(config: Any, _: Collection[str], result: StudyResult) -> Idle:
    if config.study != "compare":
        return
    if result.results["kind"] == "events":
        checks = [name for name in vars(PanelChecks()) if name not in vars(EventChecks())]
        names = changed(config.compare, "compare", PANEL_ONLY)
        yield "the sample is no panel", names + changed(config.data, "data", checks)
    if "sic" not in config.compare.proxies:
        yield "sic is no proxy", changed(config.compare, "compare", ["industry_score"])


def _of_search(config: Any, _: Collection[str], result: StudyResult) -> Idle:
    if not (gp := getattr(config, "gp", None)):
        return

    def own(*names: str) -> list[str]:
        """Those whose value no preset has."""
        presets = PRESETS.values()
        return [f"gp.{n}" for n in names if all(getattr(gp, n) != getattr(p, n) for p in presets)]

    if gp.constants == "fitted":
        yield "gp.constants is fitted", own("x_scale", "y_scale")
    else:
        # A comparison on a panel picks its candidates by their parameters, however they were found.
        counted = () if result.results.get("kind") == "panel" else ("max_parameters",)
        yield "gp.constants is evolved", own("max_size", *counted, "search_rows", "margin")
    if gp.patience is None:
        yield "gp.patience is not set", own("min_gain")


def _list_unused_table_checks(config: Any, sources: Collection[str], result: StudyResult) -> Idle:
    if not isinstance(data := getattr(config, "data", None), EventChecks):
        return
    names = changed(data, "data", [name for name in vars(EventChecks()) if name != "max_return"])
    if "earnings" in sources:
        yield "the events were built from downloads", names
    elif not sources:
        yield "no file was read", names
    elif result.results.get("kind") == "panel":
        yield "the sample is a panel", [name for name in names if name != "data.mixed_units"]


def _of_reading(config: Any, sources: Collection[str], result: StudyResult) -> Idle:
    if not hasattr(data := getattr(config, "data", None), "columns"):
        return
    if not sources:
        yield "no file was read", changed(data, "data", ["encoding", "decimal", "date_format"])
    # Downloads have roles in several files, and their reader refuses a name that none has.
    if "prices" not in sources:
        read = {*result.results.get("sample", result.results)["columns"], *_YIELD_ROLES}
        names = [f"data.columns.{role}" for role in config.data.named() if role not in read]
        yield "the study reads no such column", names


_RULES = (
    *(_of_seed, _of_levels, _of_events, _of_returns, _of_compare, _of_search, _of_reading),
    _list_unused_table_checks,
)
