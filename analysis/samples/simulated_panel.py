"""A simulated firm-year panel whose prices follow Starica's equation (15), with the truth known."""

import numpy as np
import pandas as pd

from erclab.analysis.parallel import Seed
from erclab.analysis.samples.firm_years import earnings_range
from erclab.primitives.errors import InputError, require_one_of

_INDUSTRIES = np.array([1311, 2834, 2911, 3571, 3674, 3711, 4813, 4911, 5411, 6022, 6331, 7372])
# What each industry adds to the slope, and to both profits and the floor. Neither follows the code.
_SLOPE_TILTS = np.array([-0.8, 1.2, -1.0, 0.4, 0.9, -0.9, 0.1, -0.5, 0.0, -1.1, -0.6, 1.5])
_PROFIT_TILTS = np.array([-1.2, -0.6, 0.9, 1.1, -0.3, -1.4, 0.5, 1.3, -0.9, 0.2, -0.7, 1.1])
_FIRST_YEAR = 2001
_HISTORY = 7
# Price per unit of book value, as a function of return on equity, up to a factor.
_CONCAVE_FORMS = {"tanh": lambda roe: np.tanh(roe / 0.15), "power": lambda roe: roe**0.65}
# These give pricing errors a rank autocorrelation of 0.76 at one year and 0.56 at five.
_PERMANENT_VARIANCE, _TRANSITORY_PERSISTENCE = 0.565, 0.48


def simulate_panel(
    firms: int = 1500,
    years: int = 6,
    *,
    erc: float = 10.0,
    loss_share: float = 0.28,
    noise: float = 0.35,
    spread: float = 0.25,
    form: str = "kinked",
    persistent_errors: bool = False,
    seed: Seed = 0,
) -> pd.DataFrame:
    """Simulated firm-years, priced from 2001, after seven years of earnings without prices.

    Earnings are book value times a persistent, heavy-tailed return that depends on size and
    industry. So does the floor L of (15), and earnings predict prices even where ``erc`` is zero.
    The slope k depends on industry, size and a trait that no column shows. The kink U lies between
    the 85th and the 97th percentile of earnings, and above it a fifth of the slope remains.

    Parameters
    ----------
    erc
        About the mean of k. Each year's own mean moves around it by 10%.
    loss_share
        The share of firms that make a loss each year.
    noise
        The standard deviation of the log of the price's error, which multiplies it: errors are
        skewed, and larger for dearer shares.
    spread
        About the standard deviation of log k across firms.
    form
        "kinked" for equation (15). With "tanh" or "power", the value of profits is instead book
        value times a concave function of return on equity. A firm's ``true_k`` is then the
        least-squares slope of its curve over the year's range of the ERC.
    persistent_errors
        Give a firm's pricing errors the rank autocorrelation of real ones: 0.76 at one year and
        0.56 at five. Otherwise they are independent.

    Returns
    -------
    DataFrame
        ``firm``, ``year``, ``price``, ``eps``, ``bvps``, ``shares``, ``sic``, ``assets``; and
        the true slope, ``true_k``.
    """
    if firms < 2 or years < 1 or not 0 < loss_share < 0.8 or min(erc, noise, spread) < 0:
        raise InputError(
            "Give 2 or more firms, 1 or more years, a loss_share between 0 and 0.8, and no "
            "negative erc, noise or spread."
        )
    require_one_of("form", form, ["kinked", *_CONCAVE_FORMS])
    rng = np.random.default_rng(seed)
    shape = (_HISTORY + years, firms)
    size, scale, quality, hidden, leverage = rng.standard_normal((5, firms))
    industry = rng.integers(len(_INDUSTRIES), size=firms)
    bvps = np.exp(2.0 + 0.4 * size + 0.6 * scale + 0.15 * _persistent(rng.normal(size=shape), 0.9))
    assets = np.exp(5.7 + 1.7 * size)
    standing = 0.4 * size + 0.3 * _PROFIT_TILTS[industry]
    profitability = standing + 0.5 * quality + 0.6 * _persistent(rng.standard_t(5, shape), 0.5)
    profitability -= np.quantile(profitability, loss_share, axis=1, keepdims=True)
    eps = bvps * profitability * np.where(profitability < 0, 0.18, 0.11)

    tilt = 0.7 * _SLOPE_TILTS[industry] + 0.6 * size + 0.5 * hidden
    k = erc * rng.lognormal(0, 0.1, (shape[0], 1)) * np.exp(spread * tilt - spread**2 / 2)
    floor = 1.0 + 0.7 * bvps * np.exp(0.4 * standing)
    if form == "kinked":
        kink = np.quantile(eps, 0.91 + 0.06 * np.tanh(size), axis=1).T
        value = floor + k * (eps.clip(0, kink) + 0.2 * (eps - kink).clip(0))
    else:
        profit_values, slopes = _compute_concave_values(eps, bvps, form)
        value, k = floor + k * profit_values, k * slopes
    shocks = rng.standard_normal(shape)
    if persistent_errors:
        shocks = np.sqrt(1 - _PERMANENT_VARIANCE) * _persistent(shocks, _TRANSITORY_PERSISTENCE)
        shocks += np.sqrt(_PERMANENT_VARIANCE) * rng.standard_normal(firms)
    price = value * np.exp(noise * shocks - noise**2 / 2)
    price[:_HISTORY] = np.nan
    columns = {
        "firm": np.array([f"F{number:05d}" for number in range(firms)]),
        "year": np.arange(shape[0])[:, np.newaxis] + _FIRST_YEAR - _HISTORY,
        "price": price,
        "eps": eps,
        "bvps": bvps,
        "shares": assets / (1 + np.exp(0.5 * leverage)) / bvps,
        "sic": _INDUSTRIES[industry],
        "assets": assets,
        "true_k": k,
    }
    return pd.DataFrame({name: np.broadcast_to(c, shape).ravel() for name, c in columns.items()})


def _compute_concave_values(
    eps: np.ndarray, bvps: np.ndarray, form: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return the value of each profit and its slope, scaled to a mean slope of 1 in each year."""
    function, slopes = _CONCAVE_FORMS[form], np.empty_like(eps)
    for year, (earnings, book) in enumerate(zip(eps, bvps, strict=True)):
        grid = np.linspace(*earnings_range(earnings), 50)
        slopes[year] = np.polyfit(grid, book * function(grid[:, np.newaxis] / book), 1)[0]
    mean_slopes = slopes.mean(axis=1, keepdims=True)
    return bvps * function(eps.clip(0) / bvps) / mean_slopes, slopes / mean_slopes


def _persistent(shocks: np.ndarray, persistence: float) -> np.ndarray:
    """An AR(1) series down each column, with the variance of the shocks."""
    series = shocks.copy()
    for year in range(1, len(series)):
        series[year] = persistence * series[year - 1] + np.sqrt(1 - persistence**2) * shocks[year]
    return series
