"""Conversion of wide price tables to one row per firm and day."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from erclab.experiments.reading.sheets import LINE, Sheet, plain_name, stacked

# A ticker or a numeric code, optionally with Bloomberg's suffix.
_TICKER = re.compile(r"[\^A-Z0-9./=-]{1,12}( [A-Z]{2})?( Equity)?")
DATE_TEXT = re.compile(r"(\d{1,4}[-/. ]\w{1,3}[-/. ]\d{1,4}|(19|20)\d\d[01]\d[0-3]\d)([ T][\d:]+)?")


def reshape_wide_prices(sheet: Sheet, known_names: Collection[str]) -> Sheet:
    """Stack a table of closes that has one column per ticker, or one column per date.

    Parameters
    ----------
    sheet
        The table of prices.
    known_names
        The normalised names of all roles. A column with such a name is not a ticker.

    Returns
    -------
    Sheet
        The long table, or ``sheet`` itself if it is not wide.
    """
    date_indices = [index for index, name in enumerate(sheet.header) if DATE_TEXT.fullmatch(name)]
    if len(date_indices) > max(len(sheet.header) / 2, 2) and len(date_indices) < len(sheet.header):
        return _stack_date_columns(sheet, date_indices)
    tickers = sheet.header[1:]
    is_wide = all(
        _TICKER.fullmatch(name) and plain_name(name) not in known_names for name in tickers
    )
    if len(tickers) < 2 or not is_wide:
        return sheet
    return stacked(sheet, ["Close"] * len(sheet.header), sheet.header)


def _stack_date_columns(sheet: Sheet, date_indices: Sequence[int]) -> Sheet:
    """Keep the other columns as identifiers, and add "Date" and "Close"."""
    label_indices = sorted(set(range(len(sheet.header))) - set(date_indices))
    label_count = len(label_indices)
    labels = [sheet.header[index] or ("" if index else "Ticker") for index in label_indices]

    def load(indices: Sequence[int]) -> pa.Table:
        cells = sheet.load(range(len(sheet.header)))
        rows = np.tile(np.arange(len(cells)), len(date_indices))
        long = cells.select([*map(str, label_indices), LINE]).take(rows)
        long = long.rename_columns([*map(str, range(label_count)), LINE])
        dates = pa.array([sheet.header[index] for index in date_indices])
        closes = pa.concat_tables(
            (pa.table({"close": cells[str(index)]}) for index in date_indices),
            promote_options="permissive",
        )
        long = long.append_column(
            str(label_count), dates.take(np.arange(len(dates)).repeat(len(cells)))
        )
        long = long.append_column(str(label_count + 1), closes["close"])
        return long.select([*map(str, indices), LINE])

    return replace(sheet, header=(*labels, "Date", "Close"), load=load)
