"""The study's ERC and response curve, which use every row and assume no form."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from erclab.analysis.regression.sample import RegressionSample
from erclab.analysis.response.coefficient import DEFAULT_CENTRAL_FRACTION
from erclab.analysis.response.curve import ResponseCurve, fit_response_curve
from erclab.analysis.response.ranges import HeadlineERC, estimate_headline_erc, tabulate_ercs
from erclab.experiments.returns.config import Returns
from erclab.experiments.returns.data_config import CONTROL
from erclab.experiments.returns.labels import is_rank_unit
from erclab.experiments.returns.models import Model
from erclab.experiments.returns.sample import Sample
from erclab.primitives.errors import InputError


@dataclass(frozen=True)
class Response:
    """The headline ERC and the response curve; or, without a curve, ``curve_error`` says why."""

    sample: RegressionSample
    headline: HeadlineERC
    curve: ResponseCurve | None
    curve_error: str | None

    @classmethod
    def from_sample(cls, sample: Sample, options: Returns, surprise_unit: str) -> Self:
        rows = sample.whole(options.period)
        regression = RegressionSample.from_arrays(
            rows["surprise"],
            rows["car"],
            firm=rows.get("firm"),
            period=rows.get("period"),
            weights=rows.get("weight"),
            controls=rows.filter(like=CONTROL),
            absorb=options.absorb,
            cov=options.cov,
            lags=options.lags,
        )
        # Ranks have no tails to leave out.
        fraction = 1.0 if is_rank_unit(surprise_unit) else DEFAULT_CENTRAL_FRACTION
        chosen = None if options.erc_range is None else (options.erc_range[0], options.erc_range[1])
        try:
            headline = estimate_headline_erc(regression, chosen, fraction)
        except InputError as error:
            option = f"returns.erc_range={options.erc_range}: " if chosen else ""
            raise InputError(f"{option}{error}") from None
        try:
            return cls(regression, headline, fit_response_curve(regression), None)
        except InputError as error:
            return cls(regression, headline, None, str(error))

    def build_tables(self, grid: np.ndarray) -> dict[str, pd.DataFrame]:
        """Return the ERCs by range, the curve's bands on ``grid``, and the tests of its shape."""
        tables = {"erc_ranges": tabulate_ercs(self.sample, self.headline)}
        if (curve := self.curve) is None:
            return tables
        band = curve.evaluate(grid).dropna(subset="estimate", ignore_index=True)
        slopes = band[["surprise", "erc", "erc_low", "erc_high"]]
        tests = {"monotonicity": curve.monotonicity, "symmetry": curve.symmetry, "jump": curve.jump}
        return tables | {
            "curve_band": band.drop(columns=slopes.columns[1:]),
            "erc_band": slopes.set_axis(["surprise", "estimate", "low", "high"], axis=1),
            "shape_tests": pd.DataFrame({"test": name} | asdict(t) for name, t in tests.items()),
        }

    def build_results(self, found: Model) -> dict[str, Any]:
        """Return the entries of ``results.json``."""
        erc, fraction = self.headline
        return {
            "erc": erc.estimate,
            "erc_std_error": erc.std_error,
            "erc_low": erc.low,
            "erc_high": erc.high,
            "erc_range": erc.surprise_range,
            "erc_sample": {
                "central_fraction": fraction,
                "rows": erc.row_count,
                "singletons": erc.singleton_count,
                "errors": erc.cov_type,
                "absorb": erc.absorb,
            },
            "response_curve": self.curve and _describe_curve(self.curve, found),
        }


def _describe_curve(curve: ResponseCurve, found: Model) -> dict[str, Any]:
    outside = None if curve.merged_controls else _find_points_outside_band(curve, found)
    return {
        "range": curve.surprise_range,
        "rows": curve.row_count,
        "errors": curve.cov_type,
        "merged_controls": [name.removeprefix(CONTROL) for name in curve.merged_controls],
        "monotonicity_p": curve.monotonicity.pvalue,
        "symmetry_p": curve.symmetry.pvalue,
        "jump_p": curve.jump.pvalue,
        "formula_inside_band": None if outside is None else not outside.any(),
        "formula_outside_fraction": None if outside is None else outside.mean(),
    }


def _find_points_outside_band(curve: ResponseCurve, found: Model) -> np.ndarray:
    """Return a mask of the percentiles, within the formula's limits, where it leaves the band."""
    sample, (low, high) = curve.sample, found.curve.limits["surprise"]
    points = np.quantile(sample.x, np.linspace(0, 1, 101), method="nearest")
    band = curve.evaluate(points[(low <= points) & (points <= high)])
    # The formula is centred on the fitting rows' controls, and the curve on its own rows'.
    control_means = dict(
        zip(sample.control_names, sample.compute_mean(sample.controls), strict=True)
    )
    with np.errstate(all="ignore"):
        values = found.fit.formula({"surprise": band["surprise"]} | control_means)
    tolerance = 1e-9 * np.abs(sample.y).max()  # for data without noise
    is_inside = (band["uniform_low"] - tolerance <= values) & (
        values <= band["uniform_high"] + tolerance
    )
    return ~is_inside.to_numpy()
