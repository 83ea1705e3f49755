"""How the events were built, in the words of a manuscript."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from erclab.experiments.reporting.references import cite, see
from erclab.experiments.reporting.words import counted, paragraph

_WINDOWS = {
    "quarter": "from day +2 of the previous announcement to day +2 of this one",
    "quarter_early": "from day +2 of the previous announcement to 13 trading days before the "
    "quarter's end",
    "quarter_late": "from 12 trading days before the quarter's end to day +2",
}
_SCALES = {
    "price": "divided by the last close before {start}",
    "forecast": "divided by the absolute value of that expectation",
    "none": "per share and not scaled",
}
_MODELS = {
    "market_adjusted": "the market's",
    "market_model": "the market model's",
    "fama_french": "the Fama-French model's",
}
_TIMINGS = {
    "auto": "An announcement is taken to come before the close unless its label or its time says "
    "otherwise. Groups of labels that a sign test of the returns contradicts are reversed.",
    "given": "An announcement is taken to come before the close unless its label or its time says "
    "otherwise.",
    "before_close": "Every announcement is taken to come before the close.",
    "after_close": "Every announcement is taken to come after the close.",
}
_SURPRISE_UNITS = {
    "price": "share of price",
    "forecast": "share of expected earnings",
    "none": "currency per share",
}


def event_methods(found: Mapping[str, Any], readings: pd.DataFrame) -> list[str]:
    """One paragraph, from the results of ``study=events`` and its table of columns."""
    settings = found["settings"]
    surprise, abnormal_return = definitions(found)
    sentences = [
        f"The sample has {counted(found['rows'], 'announcement')} of "
        f"{counted(found['firms'], 'firm')}, from {found['first_date']} to {found['last_date']}.",
        surprise,
        _consensus(settings, set(readings["role"][readings["input"] == "earnings"]))
        if settings["expectation"] == "forecast"
        else f"{cite('foster1977')} discusses that model of quarterly earnings.",
        abnormal_return,
        _TIMINGS[settings["timing"]],
        f"The factors are those supplied, in the manner of {cite('fama1993')}."
        * (settings["model"] == "fama_french"),
        f"The windows follow {cite('milev')}."
        if isinstance(settings["window"], str)
        else f"This is the usual design of a daily event study {see('brown1985')}.",
        "An event needs a return on every day of its window.",
        "Events that look like mistakes in the data, such as a surprise larger than the price, are "
        + ("flagged and kept." if settings["suspects"] == "keep" else "left out."),
    ]
    return [paragraph(sentences)]


def _consensus(settings: Mapping[str, Any], roles: set[str]) -> str:
    average, is_dated = settings["consensus"], "forecast date" in roles
    recent = f"in the {settings['forecast_days']} days before the announcement"
    if "analyst" in roles:
        forecasts = f"last forecasts {recent}" if is_dated else "forecasts"
        return f"The consensus is the {average} of the analysts' {forecasts}."
    # A lone column of forecasts does not say which average it is.
    kind = f"{average} forecast" if "mean estimate" in roles else "own"
    return f"The consensus is the data source's {kind}{f', the last {recent}' * is_dated}."


def definitions(found: Mapping[str, Any]) -> list[str]:
    """Of the surprise, and of the abnormal return, from the results of ``study=events``."""
    settings = found["settings"]
    expectation = (
        "the consensus forecast"
        if settings["expectation"] == "forecast"
        else "that of a year before (a seasonal random walk)"
    )
    window = settings["window"]
    days = _WINDOWS[window] if isinstance(window, str) else "over days [{:+}, {:+}]".format(*window)
    start = "day 0" if not isinstance(window, str) and window[0] > 0 else "the window"
    scale = _SCALES[settings["scale"]].format(start=start)
    scale += dividend_phrase(found)
    kind = (
        f"the sum of daily {settings['returns']} returns"
        if settings["aggregate"] == "cumulative"
        else "the buy-and-hold return"
    )
    fitted = (
        f" The model is fitted on {settings['estimation_days']} trading days that end "
        f"{settings['estimation_gap']} before {start}, of which at least "
        f"{settings['min_estimation_days']} must have a return."
    ) * (settings["model"] != "market_adjusted")
    return [
        f"The surprise is the actual less {expectation}, {scale}.",
        f"The abnormal return is {kind} less {_MODELS[settings['model']]}, {days}.{fitted} Day 0 "
        "is the first trading day that could react.",
    ]


def units(scale: str) -> dict[str, str]:
    """Of the surprise and of the abnormal return, for an axis."""
    return {"surprise": _SURPRISE_UNITS[scale], "car": "0.01 = 1%"}


def dividend_phrase(found: Mapping[str, Any]) -> str:
    """What follows the words for a price whose close was adjusted for later dividends."""
    phrases = {
        "kept": ", as adjusted for later dividends",
        "restored": ", with its adjustment for later dividends estimated from the ticks and undone",
    }
    return phrases.get(found.get("adjusted_prices", ""), "")
