"""The ERC's own confidence interval, which a summary shows in place of a Monte Carlo one."""

import numpy as np
import pandas as pd

from erclab.experiments.results import StudyResult

# Results that describe the ERC's sampling error, and are not shown as measures by default.
ERC_UNCERTAINTY = ("erc_low", "erc_high", "erc_se", "erc_std_error")


def has_confidence_interval(summary: StudyResult, measure: str) -> bool:
    """Return whether the summary's cells have their own confidence interval for ``measure``."""
    return measure == "erc" and {"erc", "erc_low", "erc_high"} <= set(summary.results["measures"])


def select_estimates(summary: StudyResult, measure: str) -> pd.DataFrame:
    """Return the rows of a summary's ``estimates`` table for one measure.

    Parameters
    ----------
    summary
        The result of ``study=summary``.
    measure
        One of its measures.

    Returns
    -------
    DataFrame
        One row per setting. If `has_confidence_interval`, ``low`` and ``high`` are that interval's
        bounds, averaged over the seeds; ``interval`` labels them; and ``se`` is NaN.
    """
    by_measure = summary.tables["estimates"].groupby("measure")
    rows = by_measure.get_group(measure)
    if not has_confidence_interval(summary, measure):
        return rows
    # Every measure has its settings in the same order.
    low, high = (by_measure.get_group(name)["value"].to_numpy() for name in ("erc_low", "erc_high"))
    label = "mean " * (summary.results["seeds"] > 1) + "95% confidence interval"
    return rows.assign(low=low, high=high, se=np.nan, interval=label)
