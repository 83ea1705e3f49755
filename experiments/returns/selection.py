"""Selecting a formula that agrees with the study's tests."""

from dataclasses import replace

import numpy as np

from erclab.analysis.formulas.search import SearchResult
from erclab.experiments.returns.labels import CONSTANT_FORM, LINE_FORM
from erclab.experiments.returns.models import form_of


def exclude_rejected_forms(
    search: SearchResult, *, is_constant_rejected: bool, is_line_rejected: bool
) -> SearchResult:
    """Replace a constant or a line that a valid test rejects by the front's best other formula.

    In a small sample, a test can detect a curve that no single formula fits well enough to
    overcome its complexity penalty. The result is ``search`` itself if nothing changes.
    """
    rejected = [CONSTANT_FORM] * (is_constant_rejected or is_line_rejected)
    rejected += [LINE_FORM] * is_line_rejected
    front = search.front
    lengths = front["description_length"].where(~front["formula"].map(form_of).isin(rejected))
    if form_of(search.formula) not in rejected or lengths.isna().all():
        return search
    index = int(np.nanargmin(lengths))
    is_chosen = np.arange(len(front)) == index
    return replace(
        search, formula=front["formula"].iloc[index], front=front.assign(chosen=is_chosen)
    )
