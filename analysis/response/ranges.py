"""The headline ERC of a study, beside the ERCs over other ranges and for each sign of news."""

from contextlib import suppress
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from erclab.analysis.regression.sample import RegressionSample
from erclab.analysis.response.coefficient import (
    DEFAULT_CENTRAL_FRACTION,
    ERCEstimate,
    compute_central_range,
    fit_erc,
)
from erclab.primitives.errors import InputError

_CENTRAL_FRACTIONS = (0.5, DEFAULT_CENTRAL_FRACTION, 0.9, 0.98)


class HeadlineERC(NamedTuple):
    """An estimate, and the central fraction of surprises that set its range, if one did."""

    estimate: ERCEstimate
    central_fraction: float | None


def estimate_headline_erc(
    sample: RegressionSample,
    surprise_range: tuple[float, float] | None,
    central_fraction: float = DEFAULT_CENTRAL_FRACTION,
) -> HeadlineERC:
    """Estimate the ERC over ``surprise_range``, or else over the ``central_fraction``.

    A central range is widened until it identifies a slope, as it must if most surprises are zero.
    """
    if surprise_range is not None:
        return HeadlineERC(fit_erc(sample, surprise_range), None)
    for fraction in (one for one in _CENTRAL_FRACTIONS if one >= central_fraction):
        with suppress(InputError):
            return HeadlineERC(fit_erc(sample, compute_central_range(sample.x, fraction)), fraction)
    return HeadlineERC(fit_erc(sample, compute_central_range(sample.x, 1.0)), 1.0)


def tabulate_ercs(sample: RegressionSample, headline: HeadlineERC) -> pd.DataFrame:
    """Return one row per ERC: the headline, each central range, and good and bad news.

    Good and bad news divide the headline's range. An ERC that its rows do not identify is omitted.
    """
    surprise_range, own_fraction = headline.estimate.surprise_range, headline.central_fraction
    requests: list[tuple[tuple[float, float], float | None, str]] = [
        (compute_central_range(sample.x, fraction), fraction, "all")
        for fraction in _CENTRAL_FRACTIONS
        if fraction != own_fraction
    ]
    if surprise_range[0] < 0 < surprise_range[1]:
        requests += [(surprise_range, own_fraction, news) for news in ("good", "bad")]
    records = [_to_record(headline.estimate, own_fraction, "all")]
    for limits, fraction, news in requests:
        with suppress(InputError):
            records.append(_to_record(fit_erc(sample, limits, news), fraction, news))
    return pd.DataFrame(records)


def _to_record(estimate: ERCEstimate, fraction: float | None, news: str) -> dict[str, object]:
    fields = asdict(estimate)
    (low, high), _ = fields.pop("surprise_range"), fields.pop("absorb")
    where = {"central_fraction": np.nan if fraction is None else fraction, "news": news}
    return where | {"range_low": low, "range_high": high} | fields
