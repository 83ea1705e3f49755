"""Numbers, formulas and lists as a report writes them."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd


def number(value: Any, digits: int = 4) -> str:
    """A value to a few significant digits; nothing, if it is missing."""
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}"
    if isinstance(value, int) or (isinstance(value, float) and 10**digits <= abs(value) < 1e9):
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}".rstrip(".") if isinstance(value, float) else str(value)


def short(value: Any) -> str:
    """A value to three significant digits."""
    return number(value, 3)


def decimals(places: int) -> Callable[[Any], str]:
    """A format with a fixed number of decimal places."""
    return lambda value: "" if pd.isna(value) else f"{value:z.{places}f}"


def percent(places: int) -> Callable[[Any], str]:
    """A format for a share, in percent with a fixed number of decimal places."""
    return lambda value: "" if pd.isna(value) else f"{value:z.{places}%}"


def p_value(value: Any) -> str:
    """A p-value, which is never shown as zero."""
    return "" if pd.isna(value) else "< 0.001" if value < 0.001 else f"{value:.3f}"


def p_equals(value: float) -> str:
    """For a sentence: "p = 0.012", or "p < 0.001"."""
    return f"p {'= ' * int(value >= 0.001)}{p_value(value)}"


def rounded(formula: str) -> str:
    """A formula with its long constants cut to four significant digits."""
    return re.sub(r"\d+\.\d{5,}(e[-+]?\d+)?", lambda match: f"{float(match[0]):.4g}", formula)


def shortened(formula: str, longest: int = 300) -> str:
    """The start of a long formula, which is marked as such."""
    return formula if len(formula) <= longest else f"{formula[:longest]} ..."


def own_units(column: str, role: str) -> str:
    """For an axis. The units of a user's column are not known, so it is named."""
    return "as in the data" if column.lower() == role else f"units of {column[:40]}"


def counted(count: int, noun: str) -> str:
    """As in "1 firm" and "2,000 firms"."""
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def no_effect(found: dict[str, Any]) -> list[str]:
    """Cautions on the options that a study's results say were set in vain."""
    unused = found.get("unused_options", {})
    return [f"{listed(names)} had no effect, since {reason}." for reason, names in unused.items()]


def paragraph(sentences: Iterable[str]) -> str:
    """The sentences that are not empty, in a row."""
    return " ".join(filter(None, sentences))


def listed(items: Iterable[Any]) -> str:
    """As in "a, b and c"."""
    words = list(map(str, items))
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
