"""Labels of quarters, months and years, such as "Q1 2010", "1Q10", "2010m3" and "FY2010"."""

import pandas as pd

_YEAR = r"(?:[FC]Y ?)?'?(?P<year>\d{4}|\d\d)"
_SEPARATOR = r"[-:/_., ]*"
_QUARTER = r"F?(?:Q|QTR|QUARTER) ?0?(?P<part>[1-4])"
# Each pattern, with the number of months in the part of the year that it counts.
_PATTERNS = (
    (_YEAR + _SEPARATOR + _QUARTER, 3),
    (_QUARTER + _SEPARATOR + _YEAR, 3),
    (r"(?P<part>[1-4])(?:ST|ND|RD|TH)? ?F?(?:Q|QTR|QUARTER)" + _SEPARATOR + _YEAR, 3),
    (_YEAR + _SEPARATOR + r"(?P<part>[1-4])Q", 3),
    (_YEAR + _SEPARATOR + r"M(?P<part>0?[1-9]|1[0-2])", 1),
    (_YEAR + _SEPARATOR + r"H(?P<part>[12])", 6),
)
_FUTURE_YEARS = 5


def normalise_period_labels(text: pd.Series) -> pd.Series:
    """Rewrite a column of period labels as each period's first month, "YYYY-MM".

    Parameters
    ----------
    text
        The distinct cells of a column, none of them missing.

    Returns
    -------
    pandas.Series
        The months; plain numbers for labels such as "Q1" and "FY2010", which have only one part;
        or ``text`` itself if most cells are no such label. Unrecognised cells are unchanged.
    """
    labels = text.str.upper()
    if labels.str.contains("[QMHY]").sum() <= len(text) / 2:
        return text
    for pattern in (_QUARTER, r"(?P<part>[1-4])Q", r"[FC]Y ?(?P<part>\d{4})"):
        if (parts := labels.str.extract(f"^{pattern}$")["part"]).notna().all():
            return parts
    months = text.copy()
    for pattern, month_count in _PATTERNS:
        parts = labels.str.extract(f"^{pattern}$").dropna().astype(int)
        years = parts["year"].mask(parts["year"] < 100, parts["year"] + 2000)
        is_future = (parts["year"] < 100) & (years > pd.Timestamp.now().year + _FUTURE_YEARS)
        first_months = (parts["part"] - 1) * month_count + 1
        pairs = zip(years - 100 * is_future, first_months, strict=True)
        months[parts.index] = [f"{year}-{month:02d}" for year, month in pairs]
    return months
