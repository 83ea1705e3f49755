"""A spline basis in the size of the surprise, with an odd part, an even part and a zero level."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.interpolate import BSpline

from erclab.primitives.kernels.jit import Floats

MIN_PIECE_ROWS = 3
# The warp is linear below this fraction of the median size, and logarithmic above it.
_WARP_FRACTION = 0.15
_ROWS_PER_FUNCTION = 15


class _Side(NamedTuple):
    """The distinct warped sizes of one sign, and how many functions they can identify."""

    values: Floats
    max_function_count: int

    @classmethod
    def from_sizes(cls, sizes: Floats) -> Self:
        values, row_count = np.unique(sizes), len(sizes)
        row_limit = max(min(row_count // MIN_PIECE_ROWS, 3), row_count // _ROWS_PER_FUNCTION, 1)
        return cls(values, min(len(values), row_limit))


@dataclass(frozen=True)
class ResponseBasis:
    """Quadratic B-splines in ``asinh(|x| / scale)``: f(x) = even(|x|) + sign(x) * odd(|x|).

    The odd part is the S, and the even part is the asymmetry between good and bad news. With equal
    knots, that is a separate spline on each side of zero. Zero has a level of its own if it has
    `MIN_PIECE_ROWS` rows; otherwise its value is the mean of the two limits.

    Attributes
    ----------
    even, odd
        Each returns points x functions. ``odd`` is None if the surprises have one sign.
    row_counts
        Of the negative, the zero and the positive surprises.
    """

    scale: float
    even: BSpline
    odd: BSpline | None
    row_counts: tuple[int, int, int]

    @classmethod
    def from_surprises(cls, x: Floats, odd_count: int, even_count: int) -> Self:
        """Build at most that many functions; fewer if a sign has few rows or distinct values."""
        scale = _WARP_FRACTION * float(np.median(np.abs(x[x != 0])))
        # Rounded, since values that differ only by rounding error identify no more functions.
        sizes, masks = np.arcsinh(np.abs(x) / scale).round(9), (x < 0, x == 0, x > 0)
        negative_count, zero_count, positive_count = (int(mask.sum()) for mask in masks)
        sides = [_Side.from_sizes(sizes[mask]) for mask in masks[::2] if mask.any()]
        sides.sort(key=lambda side: side.max_function_count)
        pooled = np.sort(sizes[x != 0])
        # The richer side identifies the odd part, and the other then identifies the even part.
        odd = _build_spline(pooled, odd_count, sides[-1])
        counts = negative_count, zero_count, positive_count
        if len(sides) == 1:
            return cls(scale, odd, None, counts)
        return cls(scale, _build_spline(pooled, even_count, sides[0]), odd, counts)

    @property
    def has_zero_level(self) -> bool:
        return self.row_counts[1] >= MIN_PIECE_ROWS

    def evaluate(self, x: Floats) -> Floats:
        """Return points x functions. The first is the intercept."""
        matrix = self._evaluate_splines(x, derivative=0)
        if self.has_zero_level:
            matrix[x == 0] = np.eye(matrix.shape[1])[-1]
        matrix[:, 0] = 1  # the even functions and the zero level sum to one, so the span stays
        return matrix

    def differentiate(self, x: Floats) -> Floats:
        """Return the derivatives of `evaluate`: NaN at zero, and if there are only levels."""
        chain = np.sign(x) / np.hypot(self.scale, x)
        has_slope = (x != 0) & ((self.odd or self.even).k > 0)
        matrix = self._evaluate_splines(x, derivative=1) * chain[:, np.newaxis]
        matrix[:, 0] = np.where(has_slope, 0.0, np.nan)
        return matrix

    def count_residual_df(self, x: Floats) -> Floats:
        """Return, for each point, the rows of its sign less the functions that they must fit."""
        negative, zero, positive = self.row_counts
        sides = np.maximum(np.array([negative, positive]) - len(self.even.c), 1.0)
        at_zero = zero - 1 if self.has_zero_level else sides[[negative > 0, positive > 0]].min()
        return np.select([x < 0, x > 0], sides, at_zero)

    def _evaluate_splines(self, x: Floats, derivative: int) -> Floats:
        sizes = np.arcsinh(np.abs(x) / self.scale)
        even_count, odd_count = len(self.even.c), 0 if self.odd is None else len(self.odd.c)
        matrix = np.zeros((len(x), even_count + odd_count + self.has_zero_level), order="F")
        matrix[:, :even_count] = self.even(sizes, derivative)
        if self.odd is not None:
            odd_columns = matrix[:, even_count : even_count + odd_count]
            np.multiply(self.odd(sizes, derivative), np.sign(x)[:, np.newaxis], out=odd_columns)
        return matrix


def _build_spline(sorted_sizes: Floats, function_count: int, side: _Side) -> BSpline:
    function_count = min(function_count, side.max_function_count)
    degree = min(2, function_count - 1)
    low, high = sorted_sizes[0], sorted_sizes[-1]
    # Knots lie midway between the quantiles and even steps, so that the long tail gets enough.
    fractions = np.linspace(0, 1, function_count - degree + 1)[1:-1]
    quantiles = sorted_sizes[(fractions * len(sorted_sizes)).astype(int)]
    interior = (quantiles + low + fractions * (high - low)) / 2
    # Every span needs data, and the outer ones two distinct values (Schoenberg and Whitney).
    counts_below = np.searchsorted(side.values, interior)
    is_supported = np.diff(counts_below, prepend=0) > 0
    is_supported &= (counts_below >= 2) & (counts_below <= len(side.values) - 2)
    ends = np.full(degree + 1, low), np.full(degree + 1, high if high > low else low + 1)
    knots = np.concatenate([ends[0], interior[is_supported], ends[1]])
    return BSpline(knots, np.eye(len(knots) - degree - 1), degree)
