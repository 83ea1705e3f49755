"""The one exception that blames the input rather than the program."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Data or settings that cannot be used. The message names the cause and the mend."""


def require_one_of(option: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{option} cannot be {value!r}. {suggest(str(value), choices)}")


def require_between(option: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{option} is {value}. Set it between {low:,} and {high:,}.")


def require_level(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise InputError(f"alpha is {alpha}. Give a level between 0 and 1, such as 0.05.")


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to ``name``, or else lists them."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    if nearest := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    names = list(by_lower_case.values())
    return f"Choose from: {', '.join(names[:40])}{', ...' if len(names) > 40 else '.'}"
