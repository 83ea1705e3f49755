"""The risk premia that ERCs imply: Starica's equations (17), (18) and (28)."""

import numpy as np
import pandas as pd

from erclab.analysis.levels.averages import MeanEstimate
from erclab.primitives.errors import InputError

_ERCS = ("erc", "erc_paper", "erc_linear", "erc_linear_range")


def risk_premia(years: pd.DataFrame, risk_free: float | pd.Series) -> pd.DataFrame:
    """Each year's 1/ERC less the risk-free rate. It is NaN where the ERC is not positive.

    Parameters
    ----------
    years
        ``year``, and any of ``erc``, ``erc_paper``, ``erc_linear``, ``erc_linear_range`` and
        ``earnings_yield``.
    risk_free
        As a decimal, so 0.045 for 4.5%: one rate, or a rate for each year in its index.

    Returns
    -------
    DataFrame
        ``year``, ``risk_free``, and the premium from each column, under that column's name.
    """
    rates = pd.Series(risk_free, years["year"], float).set_axis(years.index)
    if (rates.abs() > 1).any():
        raise InputError(f"The risk-free rate reaches {rates.max():g}. Give 4.5% as 0.045.")
    ercs = years[[name for name in _ERCS if name in years]]
    returns = pd.concat([1 / ercs.where(ercs > 0), years.filter(["earnings_yield"])], axis=1)
    return years[["year"]].assign(risk_free=rates).join(returns.sub(rates, axis=0))


def compute_mean_premia(premia: pd.DataFrame) -> pd.Series:
    """Average the yearly premia over the years that have a risk-free rate, as the paper does.

    Parameters
    ----------
    premia
        From `risk_premia`.

    Returns
    -------
    Series
        By column. It is NaN if the ERC is not positive in one of those years: without that year,
        the mean would be too low.
    """
    return premia.drop(columns="year").dropna(subset="risk_free").mean(skipna=False)


def convert_to_premium(erc: MeanEstimate, risk_free: float) -> dict[str, float]:
    """Return 1/``erc`` less ``risk_free``, with the interval that the ERC's interval implies.

    The reciprocal of a mean ERC is far less noisy than the mean of the yearly reciprocals.

    Parameters
    ----------
    erc
        The mean ERC of some years.
    risk_free
        The mean rate of the same years, as a decimal.

    Returns
    -------
    dict
        ``estimate``, ``low`` and ``high``. Each is NaN unless the ERC behind it is positive.
    """
    values = {"estimate": erc.estimate, "low": erc.high, "high": erc.low}
    return {name: 1 / value - risk_free if value > 0 else np.nan for name, value in values.items()}
