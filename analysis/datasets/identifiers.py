"""Matching of the identifiers of two tables."""

from itertools import product

import numpy as np
import pandas as pd

from erclab.analysis.samples.links import match_labels

_ISSUER_LENGTH, _CUSIP_LENGTH = 6, 8


def pair_labels(left: pd.Index, right: pd.Index, is_cusip: bool = False) -> pd.DataFrame:
    """Pair the labels of two tables that identify the same firm.

    Letter case and leading zeros are ignored. CUSIPs match without their check digit, also inside
    a US or Canadian ISIN, and on their first six characters if one side has only those.

    Parameters
    ----------
    left, right
        The distinct labels of each table.
    is_cusip
        Whether the labels are CUSIPs.

    Returns
    -------
    pandas.DataFrame
        The columns ``left`` and ``right``, with one row per pair.
    """
    if not is_cusip:
        indices = match_labels(pd.Series(left), right)
        return pd.DataFrame({"left": left[indices >= 0], "right": right[indices[indices >= 0]]})
    # NA and 00000000 stand for a missing CUSIP.
    left, right = (labels[labels.astype(str).str.contains("[1-9]")] for labels in (left, right))
    # A spreadsheet drops leading zeros, so only the number of matches shows the original length.
    candidates = []
    for left_length, right_length in product(_list_lengths(left), _list_lengths(right)):
        key_length = min(left_length, right_length, _CUSIP_LENGTH)
        sides = [
            pd.DataFrame({name: labels, "key": _pad_cusips(labels, length).str[:key_length]})
            for name, labels, length in (
                ("left", left, left_length),
                ("right", right, right_length),
            )
        ]
        candidates.append(sides[0].merge(sides[1], on="key")[["left", "right"]])
    return candidates[int(np.argmax([pairs["left"].nunique() for pairs in candidates]))]


def _list_lengths(cusips: pd.Index) -> list[int]:
    is_short = (cusips.astype(str).str.len() <= _ISSUER_LENGTH).all()
    return [_CUSIP_LENGTH, _CUSIP_LENGTH + 1, *([_ISSUER_LENGTH] if is_short else [])]


def _pad_cusips(cusips: pd.Index, length: int) -> pd.Index:
    texts = cusips.astype(str).str.strip().str.upper()
    return texts.str.replace(r"^(?:US|CA)(\w{9})\d$", r"\1", regex=True).str.zfill(length)
