"""From cells to dates and times. A column has one format, found from all of its cells."""

import re
from typing import Literal

import numpy as np
import pandas as pd

from erclab.experiments.reading.period_labels import normalise_period_labels
from erclab.experiments.reading.values import Column, unformatted
from erclab.primitives.errors import InputError

DateKind = Literal["date", "day", "moment", "period_end"]

_STAMP = (
    r"(?i)^(?P<day>.*?\d)(?:(?:T|,? +(?:at )?|:)(?=\d{1,2}(?::\d\d| ?[ap]\.?m))"
    r"(?P<hour>\d{1,2})(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<zone>.*))?$"
)
_OFFSET = r"^(?:UTC|GMT|Z)?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?$"
_ZONES = {
    f"{letter}{season}T": f"America/{city}"
    for letter, city in zip("ECMP", ("New_York", "Chicago", "Denver", "Los_Angeles"), strict=True)
    for season in ("", "S", "D")
}
_DAY_FORMATS = (
    *("%Y-%m-%d", "%Y%m%d", "%m-%d-%Y", "%d-%m-%Y", "%m-%d-%y", "%d-%m-%y", "%Y-%b-%d"),
    *("%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%d%b%y", "%b-%d-%Y", "%b-%d-%y"),
)
_MONTH_FORMATS = ("%Y-%m", "%m-%Y", "%m-%y", "%b-%Y", "%b-%y")
_ORIGINS = {"excel": "1899-12-30", "sas": "1960-01-01", "stata": "1960-01-01"}
# A count of days in this range is 1973 to 2099 in Excel; in SAS and Stata it is after 2033.
_EXCEL_ONLY = (27_000, 73_050)
_MIN_DAY_NUMBER = 2_200  # smaller numbers may be years
_SIX_DIGIT_FORMATS = ("%y%m%d", "%m%d%y", "%d%m%y")
_MIN_DISTINCT_DATES = 8  # fewer day numbers can fit a six-digit format by chance
_SAMPLE = 200
_SECONDS = "datetime64[s]"


class DateError(InputError):
    """A column that cannot be read as dates. ``has_dates`` is false if most cells are not dates."""

    def __init__(self, message: str, column_name: str = "", has_dates: bool = True) -> None:
        super().__init__(message)
        self.column_name, self.has_dates = column_name, has_dates


def to_dates(
    column: Column, kind: DateKind, date_format: str | None, timezone: str | None
) -> np.ndarray:
    """A column's dates.

    Parameters
    ----------
    kind
        A "moment" keeps its time of day, and a "day" does not. A "period_end" may be a month, for
        its last day. A "date" may be a month or a quarter, or a number that counts periods.
    date_format
        The format to prefer, if it fits the column.
    timezone
        Stamps with an offset become this zone's clock time. Without it they stay as written.
    """
    text = unformatted(column.present)
    if (text.str.len() >= 6).sum() > len(text) / 2:
        text = text[text != "0"]  # among full dates, 0 is a missing-value code
    if kind == "date":
        text = normalise_period_labels(text)
    if len(text) and text.str.fullmatch(r"\d{1,6}(\.\d+)?").all():
        dates = _read_numbers(column, text, kind, date_format)
    else:
        parts = text.astype(object).str.extract(_STAMP)
        days = _days(column, parts["day"].fillna(text).astype(text.dtype), kind, date_format)
        dates = days + _time_of_day(column, parts)
        # Midnight throughout marks plain dates, whatever zone they were given.
        if timezone and (dates != days).any():
            written, dates = dates, _in_zone(column, dates, parts["zone"], timezone)
            if (written != dates).any():
                column.notes.append(f"The times in {column.name!r} were converted to {timezone}.")
    if dates.dtype.kind == "f":
        return column.spread(dates.reindex(column.spellings.index).to_numpy(), np.nan)
    dates = (dates if kind == "moment" else dates.dt.normalize()).reindex(column.spellings.index)
    return column.spread(dates.to_numpy(_SECONDS), "NaT")


def _read_numbers(
    column: Column, text: pd.Series, kind: DateKind, date_format: str | None
) -> pd.Series:
    """Read numbers of up to six digits: compact dates, counts of days, or else periods."""
    counts = text.astype(float)
    if date_format not in _ORIGINS:
        dates = _read_compact_dates(column, text, kind, date_format)
        if dates is not None:
            return dates
    is_excel = _EXCEL_ONLY[0] < counts.max() < _EXCEL_ONLY[1] and counts.min() > _EXCEL_ONLY[0] / 3
    program = "excel" if is_excel else date_format or ""
    if kind == "date" and program not in _ORIGINS and _are_sas_weekdays(counts):
        program = "sas"
    if origin := _ORIGINS.get(program):
        column.notes.append(f"{column.name!r} was read as a count of days since {origin}.")
        return pd.Timestamp(origin).as_unit("s") + _seconds((counts * 86_400).round())
    if kind == "date" and counts.max() < _EXCEL_ONLY[1]:
        return counts
    raise DateError(
        f"{column.first(counts == counts.max())}, which is not a full date. Give a column of days "
        "or, if these numbers count days, set data.date_format to excel, sas or stata.",
        column.name,
        has_dates=False,
    )


def _are_sas_weekdays(counts: pd.Series) -> bool:
    """Test for SAS's and Stata's day numbers, which avoid weekends only from their own origin."""
    if len(counts) < 30 or not counts.between(_MIN_DAY_NUMBER, _EXCEL_ONLY[0]).all():
        return False
    dates = pd.Timestamp(_ORIGINS["sas"]) + pd.to_timedelta(counts, "D")
    return _compute_weekend_fraction(dates) < 0.03


def _read_compact_dates(
    column: Column, text: pd.Series, kind: DateKind, preferred: str | None
) -> pd.Series | None:
    """Read YYYYMM, YYYYQ and six-digit days. Return None if the numbers are none of these."""
    padded = text.str.zfill(6)  # a spreadsheet removes the leading zero of 050123
    if preferred:
        has_six_digits = preferred in _SIX_DIGIT_FORMATS
        dates = _parsed(padded if has_six_digits else text, preferred, kind)
        if dates.notna().all():
            return dates
    is_month = text.str.fullmatch(r"(19[2-9]|20[0-6])\d(0[1-9]|1[0-2])").all()
    if kind in ("date", "period_end") and is_month:
        return _parsed(text, "%Y%m", kind)
    if kind == "date" and len(text) > 3 and text.str.fullmatch(r"(19[2-9]|20[0-6])\d[1-4]").all():
        column.notes.append(f"{column.name!r} was read as a year and a quarter.")
        return _parsed(normalise_period_labels(text.str[:4] + "Q" + text.str[4]), "%Y-%m", kind)
    is_six_digits = text.str.fullmatch(r"\d{6}").all()
    if is_month or not (is_six_digits or len(text) >= _MIN_DISTINCT_DATES):
        return None
    # Separators stop the parser from taking a single digit for a month or a day.
    separated = padded.str.replace(r"^(\d\d)(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)
    readings = {
        date_format: dates
        for date_format in _SIX_DIGIT_FORMATS
        if (dates := _parsed(separated, "-".join(re.findall("%.", date_format)), kind))
        .notna()
        .all()
    }
    if not readings or text.str.len().max() < 5:
        return None
    if len(readings) > 1:
        # Few announcements and no trades fall on weekends, and a wrong reading puts 2 in 7 there.
        weekends = {key: _compute_weekend_fraction(dates) for key, dates in readings.items()}
        best, second = sorted(weekends, key=weekends.__getitem__)[:2]
        if len(text) < 20 or weekends[best] > 0.03 or weekends[second] < 0.1:
            choices = " or ".join(f"data.date_format={date_format}" for date_format in readings)
            raise DateError(
                f"{column.first(text.notna())}, whose year, month and day cannot be told apart. "
                f"Set {choices}.",
                column.name,
            )
        readings = {best: readings[best]}
    ((date_format, dates),) = readings.items()
    column.notes.append(f"{column.name!r} was read with the format {date_format}.")
    return dates


def _days(column: Column, text: pd.Series, kind: DateKind, preferred: str | None) -> pd.Series:
    if preferred and preferred not in _ORIGINS:
        dates = _parsed(text, re.sub(r"[T ]%[HI].*", "", preferred), kind)
        if dates.notna().all():
            return dates
    for pattern, plain in (
        (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)\w*,? ", ""),
        (r"(?i)(\d)(st|nd|rd|th)\b", r"\1"),
        (r"(?i)(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", r"\1"),
        (r"[-/., ]+", "-"),
    ):
        text = text.str.replace(pattern, plain, regex=True)
    formats = _DAY_FORMATS + _MONTH_FORMATS * (kind in ("date", "period_end"))
    sample = text.iloc[:: len(text) // _SAMPLE + 1]
    fits = {f: pd.to_datetime(sample, format=f, errors="coerce").count() for f in formats}
    readings = {f: _parsed(text, f, kind) for f in formats if fits[f] == max(fits.values())}
    chosen, best = max(readings.items(), key=lambda reading: reading[1].count())
    if (bad := best.isna()).any():
        raise DateError(
            f"{column.first(bad)}, which is not a date like the others. Correct it, or set "
            "data.date_format, as in %d/%m/%Y.",
            column.name,
            has_dates=bool(bad.mean() < 0.5),
        )
    for other in readings.values():
        if other.notna().all() and (differs := other != best).any():
            raise DateError(
                f"{column.first(differs)}, whose day and month cannot be told apart. Set "
                "data.date_format, as in %m/%d/%Y or %d/%m/%Y.",
                column.name,
            )
    if chosen.endswith("%y") and _looks_year_first(text, best, kind):
        raise DateError(
            f"{column.first(best.dt.day_of_week > 4)}, and its dates are more plausible if the "
            "year comes first. Set data.date_format, as in %y/%m/%d or %d/%m/%y.",
            column.name,
        )
    if order := {"%m-%d": "month", "%d-%m": "day"}.get(chosen[:5]):
        column.notes.append(f"{column.name!r} was read with the {order} first.")
    return best


def _looks_year_first(text: pd.Series, year_last: pd.Series, kind: DateKind) -> bool:
    """Test whether dates like 15/04/03, which fit either way, are more plausible year first.

    A wrong reading puts 2 in 7 dates on weekends, and scatters them over about 30 years.
    """
    year_first = _parsed(text, "%y-%m-%d", kind)
    if year_first.isna().any() or year_last.dt.is_month_end.mean() > 0.5:
        return False
    readings = [dates.drop_duplicates() for dates in (year_first, year_last)]
    first_weekends, last_weekends = map(_compute_weekend_fraction, readings)
    if first_weekends < 0.03 and last_weekends > 0.1 and len(readings[0]) >= 4:
        return True
    first_span, last_span = (dates.max() - dates.min() for dates in readings)
    # Monthly series have one day of the month, which would look like a single year.
    is_monthly = year_last.dt.day.max() <= 3
    return bool(not is_monthly and last_weekends > 0 and 5 * first_span < last_span)


def _compute_weekend_fraction(dates: pd.Series) -> float:
    return float((dates.dt.day_of_week > 4).mean())


def _parsed(text: pd.Series, date_format: str, kind: DateKind) -> pd.Series:
    try:
        if "%" not in date_format:
            raise ValueError(f"{date_format!r} has no % codes")
        dates = pd.to_datetime(text, format=date_format, errors="coerce").astype(_SECONDS)
    except (ValueError, re.error) as error:
        raise InputError(f"data.date_format: {error}. Write it like %d/%m/%Y.") from None
    dates = dates.where(dates.dt.year >= 1800)
    if "%y" in date_format:
        # Python reads the two-digit years up to 68 as 20xx, but market data goes back further.
        is_future = dates.dt.year > pd.Timestamp.now().year + 5
        dates = dates.mask(is_future, dates - pd.DateOffset(years=100))
    is_month = kind == "period_end" and "%d" not in date_format
    return dates + pd.offsets.MonthEnd(0) if is_month else dates


def _time_of_day(column: Column, parts: pd.DataFrame) -> pd.Series:
    hour, minute, second = (parts[n].astype(float).fillna(0) for n in ("hour", "minute", "second"))
    if (bad := (hour > 23) | (minute > 59) | (second > 60)).any():
        raise InputError(f"{column.first(bad)}, whose time of day does not exist. Correct it.")
    hour = hour.mask(parts["half"].notna(), hour % 12 + 12 * parts["half"].isin(["p", "P"]))
    return _seconds(3600 * hour + 60 * minute + second)


def _in_zone(column: Column, written: pd.Series, zones: pd.Series, timezone: str) -> pd.Series:
    moments = written.copy()
    for zone, clock in written.groupby(zones.mask(zones == "")):
        if name := _ZONES.get(zone.upper()):
            summer = np.ones(len(clock), bool)
            aware = clock.dt.tz_localize(name, ambiguous=summer, nonexistent="shift_forward")
        elif offset := re.match(_OFFSET, zone.upper()):
            minutes = 60 * int(offset["hours"] or 0) + int(offset["minutes"] or 0)
            ahead = np.timedelta64(-minutes if offset["sign"] == "-" else minutes, "m")
            aware = (clock - ahead).dt.tz_localize("UTC")
        else:
            raise InputError(
                f"{column.first(zones == zone)}, whose time zone is unknown. Write it as an "
                "offset, such as +01:00, or leave it out."
            )
        moments.loc[clock.index] = aware.dt.tz_convert(timezone).dt.tz_localize(None)
    return moments


def _seconds(counts: pd.Series) -> pd.Series:
    return counts.astype("int64").astype("timedelta64[s]")
