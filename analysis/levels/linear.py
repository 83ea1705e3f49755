"""The linear levels regressions (3) and (4), and Starica's experiments on them (section 4)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from erclab.analysis.formulas.covariance import Errors, residual_shares
from erclab.analysis.levels.averages import MeanEstimate, average_over_years
from erclab.analysis.levels.description import deciles
from erclab.analysis.samples.firm_years import FirmYears, earnings_range
from erclab.analysis.samples.winsorising import winsor_limits
from erclab.primitives.errors import InputError
from erclab.primitives.kernels.jit import Floats

EXPERIMENTS = ("earnings", "log_mv", "pb")
SIDES = ("low", "high")
MIN_DECILE_FIRMS = 10

_TRIMMED = 0.01
_CLASSICAL, _ROBUST = Errors("classical"), Errors("HC3")


@dataclass(frozen=True)
class Line:
    """A least-squares fit. ``erc`` is the coefficient of its first regressor.

    ``influence`` is (rows, coefficients): how much each estimate falls if a row is left out. The
    norm of a column is the HC3 standard error.
    """

    coefficients: Floats
    std_errors: Floats
    r2: float
    residuals: Floats
    influence: Floats

    @property
    def erc(self) -> float:
        return float(self.coefficients[0])

    @property
    def std_error(self) -> float:
        return float(self.std_errors[0])


def fit_line(target: Floats, regressors: Floats, errors: Errors = _CLASSICAL) -> Line:
    """Regress on (rows, columns), less any column that the ones before it already span.

    Such a column's coefficient is zero, with no error. R-squared is about the mean of the target.
    """
    norms = np.linalg.norm(regressors, axis=0)
    basis, is_used = np.empty((len(target), 0)), np.zeros(len(norms), bool)
    for place, column in enumerate(regressors.T):
        new = column - basis @ (basis.T @ column)
        if (length := np.linalg.norm(new)) > 1e-7 * norms[place]:
            basis, is_used[place] = np.column_stack([basis, new / length]), True
    used, coefficients = regressors[:, is_used], np.zeros(len(norms))
    coefficients[is_used] = np.linalg.lstsq(used / norms[is_used], target)[0] / norms[is_used]
    residuals = target - regressors @ coefficients
    std_errors, influence = np.full(len(norms), np.nan), np.full(regressors.shape, np.nan)
    if np.ptp(regressors[:, 0]) == 0 or np.ptp(target) == 0:
        return Line(coefficients * np.nan, std_errors, np.nan, residuals, influence)
    std_errors[is_used] = np.sqrt(np.diag(errors.covariance(used, residuals).matrix))
    scores = basis * (residuals / residual_shares(basis, None))[:, np.newaxis]
    influence[:, is_used] = np.linalg.solve(basis.T @ used, scores.T).T
    r2 = 1 - np.mean(residuals**2) / target.var()
    return Line(coefficients, std_errors, r2, residuals, influence)


def regression_4(rows: pd.DataFrame, errors: Errors = _CLASSICAL) -> Line:
    """Price on earnings, a constant and book value, with the coefficients in that order."""
    regressors = np.column_stack([rows["earnings"], np.ones(len(rows)), rows["bvps"]])
    return fit_line(rows["price"].to_numpy(), regressors, errors)


def linear_ercs(sample: FirmYears) -> pd.DataFrame:
    """Each year's regressions. Standard errors are robust (HC3).

    Returns
    -------
    DataFrame
        ``year``; of regression (4), ``erc_linear``, ``intercept``, ``book`` and ``r2_linear``;
        ``erc_linear_range``, the same between the third and eighth deciles of earnings;
        ``erc_no_intercept``, of regression (3); and ``earnings_yield``, mean earnings over mean
        price. Each coefficient has its error under its name and ``_se``.
    """
    records = []
    for year, rows in sample.by_year():
        record: dict[str, float] = {"year": year}
        coefficients = _fit_year(rows)
        for name, (line, index, _) in coefficients.items():
            record |= {name: line.coefficients[index], f"{name}_se": line.std_errors[index]}
        record["r2_linear"] = coefficients["erc_linear"].line.r2
        records.append(record | {"earnings_yield": rows["earnings"].mean() / rows["price"].mean()})
    return pd.DataFrame(records)


def estimate_linear_means(sample: FirmYears, years: Sequence[int] | None = None) -> pd.DataFrame:
    """Average the coefficients of `linear_ercs` over the years, with errors clustered by firm.

    Parameters
    ----------
    sample
        From `prepare_firm_years`.
    years
        The years to average, such as a subperiod. The default is all of them.

    Returns
    -------
    DataFrame
        A row for each coefficient of `linear_ercs`, with the fields of `MeanEstimate`.

    Raises
    ------
    InputError
        If ``years`` is empty, or one of them is not in the sample.
    """
    years = sample.years if years is None else years
    sample.require([], years)
    if not (fits := [_fit_year(rows) for year, rows in sample.by_year() if year in years]):
        raise InputError(f"years is empty. Choose from: {sample.years}.")
    means = {name: _average_coefficients([fit[name] for fit in fits]) for name in fits[0]}
    return pd.DataFrame(means.values(), list(means))


class _Coefficient(NamedTuple):
    """The coefficient in ``column`` of a ``line`` that was fitted to ``rows`` of one year."""

    line: Line
    column: int
    rows: pd.DataFrame


def _fit_year(rows: pd.DataFrame) -> dict[str, _Coefficient]:
    in_range = rows[rows["earnings"].between(*earnings_range(rows["earnings"]))]
    whole = regression_4(rows, _ROBUST)
    no_intercept = fit_line(rows["price"].to_numpy(), rows[["earnings"]].to_numpy(), _ROBUST)
    return {
        "erc_linear": _Coefficient(whole, 0, rows),
        "erc_linear_range": _Coefficient(regression_4(in_range, _ROBUST), 0, in_range),
        "erc_no_intercept": _Coefficient(no_intercept, 0, rows),
        "intercept": _Coefficient(whole, 1, rows),
        "book": _Coefficient(whole, 2, rows),
    }


def _average_coefficients(coefficients: Sequence[_Coefficient]) -> MeanEstimate:
    estimates = {
        rows["year"].iloc[0]: line.coefficients[column] for line, column, rows in coefficients
    }
    influences = (
        pd.DataFrame(
            {"firm": rows["firm"], "year": rows["year"], "influence": line.influence[:, i]}
        )
        for line, i, rows in coefficients
    )
    return average_over_years(pd.Series(estimates), pd.concat(influences))


def linear_residuals(sample: FirmYears) -> pd.Series:
    """Each row's residual in its year's regression (4)."""
    parts = [regression_4(rows).residuals for _, rows in sample.by_year()]
    return pd.Series(np.concatenate(parts), sample.rows.index)


def ercs_by_decile(sample: FirmYears, proxies: Sequence[str] = ("log_mv", "pb")) -> pd.DataFrame:
    """Table 3: regression (4) in each year's deciles of a proxy, where they have ten firms.

    Returns
    -------
    DataFrame
        ``proxy``, ``decile``; and across its ``years``, the ``mean`` ERC, their ``sd``, and the
        ``std_error`` of the mean, clustered by firm. ``mean_without_book`` leaves book
        value out, since within a decile of P/B it all but fixes the price.
    """
    sample.require(proxies)
    rows, records = sample.rows.reset_index(drop=True), []
    for proxy in proxies:
        for decile, decile_rows in rows.groupby(deciles(rows, proxy)):
            groups = [g for _, g in decile_rows.groupby("year") if len(g) >= MIN_DECILE_FIRMS]
            if not groups:
                continue
            fits = [_Coefficient(regression_4(group), 0, group) for group in groups]
            slopes, mean = pd.Series([fit.line.erc for fit in fits]), _average_coefficients(fits)
            without_book = pd.Series([regression_4(g.assign(bvps=0.0)).erc for g in groups])
            statistics = (slopes.count(), mean.estimate, slopes.std(), mean.std_error)
            records.append((proxy, int(decile), *statistics, without_book.mean()))
    columns = ["proxy", "decile", "years", "mean", "sd", "std_error", "mean_without_book"]
    return pd.DataFrame(records, columns=columns).astype(dict.fromkeys(columns[3:], float))


def subsample_pair(sample: FirmYears, year: int, experiment: str) -> pd.DataFrame:
    """A year's firms, with the side of the pair that each is ``removed`` from, if any.

    For "earnings" (section 4.4), 1% tails are trimmed instead of winsorised, and every fourth firm
    of the lowest or the highest tenth is removed, starting from the extreme. For a proxy (section
    4.5), every other firm of those tenths is.
    """
    is_year, step = (sample.rows["year"] == year).to_numpy(), 2
    rows = sample.rows[is_year]
    if experiment == "earnings":
        raw, step = sample.raw[is_year], 4
        variables = ["price", "earnings", "bvps"]
        is_inside = [raw[name].between(*winsor_limits(raw[name], _TRIMMED)) for name in variables]
        rows = rows.assign(**{name: raw[name].to_numpy() for name in variables})
        rows = rows[np.all(is_inside, axis=0)]
    known = rows[experiment].count()
    order = np.argsort(rows[experiment].to_numpy(), kind="stable")[:known]
    removed = np.full(len(rows), "", object)
    for side, ranked in zip(SIDES, (order, order[::-1]), strict=True):
        removed[ranked[: known // 10 : step]] = side
    return rows.assign(removed=removed)


def subsample_tests(sample: FirmYears) -> pd.DataFrame:
    """Sections 4.4 and 4.5: regression (4) on each year's pairs of nearly equal subsamples.

    As in the paper, errors are classical and the two subsamples are taken to be independent. The
    variance of an R-squared is Olkin and Finn's 4 R2 (1 - R2)^2 / n.

    Returns
    -------
    DataFrame
        ``experiment`` and ``year``; ``erc``, ``se``, ``r2`` and ``level`` (the line's price at zero
        earnings and mean book value), each ending in ``_low`` and ``_high`` for the side that lost
        firms; and the t statistics of low less high, ``t_erc`` and ``t_r2``.
    """
    records = []
    for experiment in EXPERIMENTS:
        for year in sample.years:
            rows = subsample_pair(sample, year, experiment)
            record: dict[str, object] = {"experiment": experiment, "year": year}
            lines = [regression_4(rows[rows["removed"] != side]) for side in SIDES]
            for side, line in zip(SIDES, lines, strict=True):
                level = line.coefficients[1:] @ [1, rows["bvps"].mean()]
                values = {"erc": line.erc, "se": line.std_error, "r2": line.r2, "level": level}
                record |= {f"{name}_{side}": value for name, value in values.items()}
            low, high = lines
            r2_variance = sum(4 * fit.r2 * (1 - fit.r2) ** 2 / len(fit.residuals) for fit in lines)
            with np.errstate(all="ignore"):  # an exact fit has no error
                record["t_erc"] = (low.erc - high.erc) / np.hypot(low.std_error, high.std_error)
                record["t_r2"] = (low.r2 - high.r2) / np.sqrt(r2_variance)
            records.append(record)
    return pd.DataFrame(records)
