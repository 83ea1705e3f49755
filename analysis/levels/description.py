"""Descriptive tables of a sample, and residuals by decile (Starica's tables 1, 2; figures 1, 7)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from erclab.analysis.formulas.covariance import Errors
from erclab.analysis.formulas.panel import Panel
from erclab.analysis.formulas.scoring import error_of_mean
from erclab.analysis.samples.firm_years import FirmYears

_PERCENTILES = (10, 25, 50, 75, 90)


def describe_firm_years(sample: FirmYears, variables: Sequence[str]) -> pd.DataFrame:
    """Table 1: each ``variable``'s ``rows``, ``mean``, ``sd``, and ``p10`` to ``p90``."""
    sample.require(variables)
    values = sample.rows[list(variables)]
    columns = {"rows": values.count(), "mean": values.mean(), "sd": values.std()}
    columns |= {f"p{percent}": values.quantile(percent / 100) for percent in _PERCENTILES}
    return pd.DataFrame(columns).rename_axis("variable").reset_index()


def correlations(sample: FirmYears, variables: Sequence[str]) -> pd.DataFrame:
    """Table 2: Pearson's above the diagonal and Spearman's below, each on the rows with both."""
    sample.require(variables)
    values = sample.rows[list(variables)]
    is_above = np.triu(np.ones((len(variables), len(variables)), bool))
    return values.corr().where(is_above, values.corr("spearman"))


def deciles(rows: pd.DataFrame, variable: str) -> pd.Series:
    """Each row's decile within its year, from 1 to 10. Equal values share one."""
    by_year = rows.groupby("year")[variable]
    return np.ceil(10 * by_year.rank() / by_year.transform("count"))


def panel_errors(rows: pd.DataFrame) -> Errors:
    """Standard errors clustered by firm and by year, wherever there are enough of them."""
    return Errors(panel=Panel.checked(rows["firm"], rows["year"], len(rows)))


def residuals_by_decile(
    sample: FirmYears, residuals: pd.Series, variables: Sequence[str]
) -> pd.DataFrame:
    """Residuals of all years, pooled by each year's deciles. A right model has means near zero.

    Parameters
    ----------
    residuals
        One for each row of ``sample.rows``, in its order.

    Returns
    -------
    DataFrame
        ``variable``, ``decile``, ``rows``, the quartiles ``p25`` and ``p75``, and the ``mean``
        with its 95% interval, ``low`` to ``high``.
    """
    sample.require(variables)
    rows, values = sample.rows.reset_index(drop=True), np.asarray(residuals, float)
    panel, records = panel_errors(rows).panel, []
    for variable in variables:
        groups = deciles(rows, variable).where(np.isfinite(values))
        for decile, places in rows.groupby(groups).indices.items():
            if len(cell := values[places]) < 2:
                continue
            errors = Errors(panel=panel.take(places))
            reach = stats.norm.ppf(0.975) * error_of_mean(cell, errors)
            mean, quartiles = cell.mean(), np.quantile(cell, [0.25, 0.75])
            records.append(
                (variable, int(decile), len(cell), *quartiles, mean, mean - reach, mean + reach)
            )
    names = ["variable", "decile", "rows", "p25", "p75", "mean", "low", "high"]
    return pd.DataFrame(records, columns=names)
