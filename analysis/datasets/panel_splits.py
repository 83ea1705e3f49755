"""Share splits in a firm-year panel: checking a stated factor, and inferring a missing one."""

import numpy as np
import pandas as pd

from erclab.analysis.datasets.panel_checks import PER_SHARE_COLUMNS
from erclab.analysis.datasets.panel_validator import (
    PanelValidator,
    compute_log_sizes,
    get_previous_rows,
)

_MIN_SPLIT_RATIO = 1.35
_MAX_LOG_EQUITY_CHANGE = 0.25
_MIN_SPLIT_COUNT = 20
# The median fraction of a split that shows in a figure that is not adjusted for it. It is well
# below 1 for prices, since firms split after a rise.
_MIN_PASS_THROUGH = 0.25


def check_share_basis(validator: PanelValidator) -> None:
    """Compare the changes of ``split_factor`` with those of the price and the accounts."""
    rows = validator.rows
    if "split_factor" not in rows or validator.checks.share_basis == "keep":
        return
    columns, factor = [*PER_SHARE_COLUMNS, "split_factor"], rows["split_factor"]
    factor = factor.where(factor > 0)
    sizes = rows[["firm", "year"]].join(rows[columns].apply(compute_log_sizes))
    changes = sizes[columns] - get_previous_rows(sizes, columns)
    splits = changes[changes["split_factor"].abs() > np.log(_MIN_SPLIT_RATIO)]
    fractions = splits.div(splits["split_factor"], axis=0)
    price, eps, book = fractions.median().where(fractions.count() >= _MIN_SPLIT_COUNT).iloc[:3]
    name = validator.describe_column("split_factor")
    if book < -0.5 and eps < 0:
        factor, price, eps, book = 1 / factor, -price, -eps, -book
        validator.ledger.assign(split_factor=factor)
        validator.add_note(f"The {name} rises where the accounts fall, so it was inverted.")
    is_restated = book < _MIN_PASS_THROUGH and eps < 0.5
    if is_restated:
        validator.ledger.assign(split_factor=1.0)
        validator.add_note(f"The accounts are already adjusted for the splits in the {name}.")
    if is_restated and price > _MIN_PASS_THROUGH:
        cause, converted = "The accounts are adjusted for splits and the prices are not", 1 / factor
    elif book > 0.5 and price < _MIN_PASS_THROUGH:
        cause, converted = "The prices are adjusted for splits and the accounts are not", factor
    else:
        return
    validator.blank_cells(rows["price"].notna() & factor.isna(), ["price"], "no split_factor")
    validator.ledger.assign(price=rows["price"] * converted)
    if validator.checks.share_basis == "convert":
        validator.add_note(f"{cause}, so the prices were put on the accounts' basis by the {name}.")
    else:
        validator.add_problem(
            f"{cause}, to judge by the {len(splits):,} splits in the {name}.",
            f"Set {validator.format_options(share_basis='convert')} to put the prices on the "
            f"accounts' basis, or {validator.format_options(share_basis='keep')} if they are.",
        )


def complete_split_factors(history: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Fill in ``split_factor`` where it is missing, from the share counts.

    A split changes the number of shares and leaves total equity about the same, whereas an issue of
    shares changes both. The ratio of two years' factors depends on no later year.

    Parameters
    ----------
    history
        ``firm``, ``year``, ``shares``, ``bvps``, ``assets`` and ``split_factor``, with one row for
        each firm-year, sorted by firm and year.

    Returns
    -------
    factors : Series
        What per-share figures are divided by to compare a firm's years.
    is_inferred : Series
        Whether a split was inferred between the row's year and the firm's previous one.
    """
    firms, known = history["firm"], history["split_factor"].where(history["split_factor"] > 0)

    def group_by_firm(values: pd.Series) -> pd.api.typing.SeriesGroupBy:
        return values.groupby(firms, observed=True, sort=False)

    def compute_log_changes(values: pd.Series) -> pd.Series:
        previous = group_by_firm(group_by_firm(values).ffill()).shift()
        return compute_log_sizes((values / previous).where(lambda ratio: ratio > 0))

    shares = history["shares"].where(history["shares"] > 0)
    share_changes = compute_log_changes(shares)
    # Equity that changes sign has no log change, so total assets stand in for it.
    equity_changes = compute_log_changes(shares * history["bvps"]).fillna(
        compute_log_changes(history["assets"])
    )
    is_inferred = (
        (known.isna() | group_by_firm(known).shift().isna())
        & (share_changes.abs() > np.log(_MIN_SPLIT_RATIO))
        & (equity_changes.abs() < (share_changes.abs() / 2).clip(upper=_MAX_LOG_EQUITY_CHANGE))
    )
    inferred = np.exp(-group_by_firm(share_changes.where(is_inferred, 0)).cumsum())
    # A later factor only rescales all the years before the first known one alike.
    offsets = group_by_firm(group_by_firm(known / inferred).ffill()).bfill().fillna(1.0)
    return offsets * inferred, is_inferred
