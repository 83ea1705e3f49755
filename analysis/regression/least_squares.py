"""Weighted least squares on a `RegressionSample`, with inference on linear contrasts."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from erclab.analysis.formulas.covariance import Covariance, Errors
from erclab.analysis.formulas.panel import MIN_CLUSTERS
from erclab.analysis.regression.sample import MIN_FLOORED_CLUSTERS, RegressionSample
from erclab.primitives.errors import InputError
from erclab.primitives.kernels.jit import Floats

_MIN_RESIDUAL_DF = 3
_HIGH_LEVERAGE = 0.45
_MIN_EIGENVALUE = 1e-10  # of the regressors' correlation matrix


class Contrasts(NamedTuple):
    """Linear combinations of coefficients: the estimate, standard error and df of each."""

    estimate: Floats
    std_error: Floats
    df: Floats

    def compute_interval(self, alpha: float | Floats) -> tuple[Floats, Floats]:
        """Return the lower and upper ends of two-sided t intervals."""
        half_width = special.stdtrit(self.df, 1 - alpha / 2) * self.std_error
        return self.estimate - half_width, self.estimate + half_width

    def compute_z_scores(self) -> Floats:
        """Return normal deviates with the tail probabilities of the t statistics."""
        with np.errstate(divide="ignore", invalid="ignore"):
            t = np.where(self.estimate == 0, 0.0, self.estimate / self.std_error)
        return -np.sign(t) * special.ndtri(special.stdtr(self.df, -np.abs(t)))

    def compute_pvalues(self) -> Floats:
        """Return the two-sided p-values of the nulls that the contrasts are zero."""
        return 2 * special.ndtr(-np.abs(self.compute_z_scores()))


class Solution(NamedTuple):
    """Slopes and their regressors.

    ``design`` and ``residuals`` are weighted, and net of the controls and effects. ``cholesky`` is
    the upper factor of the design's Gram matrix.
    """

    slopes: Floats
    regressors: Floats
    design: Floats
    cholesky: Floats
    residuals: Floats

    def compute_unit_variances(self, matrix: Floats) -> Floats:
        """Return the variances of contrasts of the slopes, under independent unit errors."""
        whitened = linalg.solve_triangular(self.cholesky, matrix.T, trans="T", check_finite=False)
        return (whitened**2).sum(axis=0)


@dataclass(frozen=True)
class LinearFit:
    """An intercept and slopes, with the controls at their means and the effects averaged.

    Attributes
    ----------
    coefficients : ndarray, shape (1 + regressors,)
    covariances
        The covariance of ``coefficients``, and then any that bound a contrast's variance below.
    design_root : ndarray, shape (1 + regressors, 1 + regressors)
        A square root of the covariance under independent errors of unit variance.
    """

    coefficients: Floats
    covariances: tuple[Covariance, ...]
    design_root: Floats

    def estimate_contrasts(self, matrix: Floats) -> Contrasts:
        """Estimate the combinations of ``coefficients`` in the rows of ``matrix``."""
        variances = [((matrix @ one.matrix) * matrix).sum(axis=1) for one in self.covariances]
        return Contrasts(
            matrix @ self.coefficients,
            np.sqrt(np.max(variances, axis=0).clip(min=0)),
            np.full(len(matrix), float(self.covariances[0].df)),
        )


def solve_least_squares(sample: RegressionSample, regressors: Floats) -> Solution:
    """Regress ``sample.y`` on ``regressors`` (rows x regressors), the controls and the effects.

    Raises
    ------
    InputError
        If the rows do not identify every slope.
    """
    effect_count = 1 if sample.effects is None else sample.effects.count
    parameter_count = regressors.shape[1] + sample.control_basis.shape[1] + effect_count
    if len(sample) < parameter_count + _MIN_RESIDUAL_DF:
        raise InputError(
            f"There are {len(sample):,} rows for {parameter_count:,} coefficients and effects. "
            "Give more rows, or fewer controls and effects."
        )
    design, target = sample.residualize(regressors), sample.residualize(sample.y)
    # A line or a B-spline basis is well conditioned, so the normal equations are accurate.
    gram = design.T @ design
    scales = np.sqrt(gram.diagonal())
    if not scales.all() or linalg.eigvalsh(gram / np.outer(scales, scales))[0] < _MIN_EIGENVALUE:
        raise InputError(
            "The surprise is collinear with the controls and the absorbed effects. Remove the "
            "control that is made from it, or absorb fewer effects."
        )
    cholesky = linalg.cholesky(gram)
    slopes = linalg.cho_solve((cholesky, False), design.T @ target)
    return Solution(slopes, regressors, design, cholesky, target - design @ slopes)


def fit_linear_model(sample: RegressionSample, solution: Solution) -> LinearFit:
    """Add the intercept and the covariance to a result of `solve_least_squares`."""
    slopes, regressors, design, cholesky, residuals = solution
    total_weight, count = sample.weights.sum(), 1 + len(slopes)
    root = linalg.inv(linalg.block_diag(total_weight**0.5, cholesky))
    basis = np.empty((len(sample), count + sample.control_basis.shape[1]), order="F")
    basis[:, 0], basis[:, count:] = root[0, 0] * sample.root_weights, sample.control_basis
    np.matmul(design, root[1:, 1:], out=basis[:, 1:count])
    net_target = sample.y - regressors @ slopes
    intercept = sample.compute_mean(net_target)
    floor = _compute_leverage_floor(basis[:, :count], residuals, sample.errors)
    if sample.control_names or sample.absorb:
        # Another sample would have other effects and other means of the controls. The level's
        # residuals keep both; without them, absorbed clusters would give it no variance.
        residuals = np.tile(residuals, (basis.shape[1], 1)).T
        residuals[:, 0] = sample.root_weights * (net_target - intercept)
    root[0] -= sample.compute_mean(regressors) @ root[1:]  # from the mean of y to the intercept
    covariances = []
    for errors in _select_covariance_types(sample.errors):
        middle = errors.compute_middle(basis, residuals, sample.effects)
        matrix = root @ (middle.matrix[:count, :count] + floor) @ root.T
        covariances.append(middle._replace(matrix=matrix))
    return LinearFit(np.append(intercept, slopes), tuple(covariances), root)


def _compute_leverage_floor(basis: Floats, residuals: Floats, errors: Errors) -> Floats:
    """Return what lifts the variance of rows with a high leverage to the average variance.

    The fit passes through such a row, so a robust covariance would take it as free of noise.
    """
    leverages = np.einsum("ij,ij->i", basis, basis)
    is_high = (leverages > _HIGH_LEVERAGE) & (errors.kind != "classical")
    average = residuals @ residuals / (len(basis) - basis.shape[1])
    own = (residuals[is_high] / (1 - leverages[is_high]).clip(min=1e-6)) ** 2
    return basis[is_high].T * (average - own).clip(min=0) @ basis[is_high]


def _select_covariance_types(errors: Errors) -> list[Errors]:
    """Resolve "auto". With few clusters the estimate is noisy, so simpler ones are its floor.

    That is the max-se rule of MacKinnon, Nielsen and Webb (2024).
    """
    resolved, roles = (
        errors.resolved(MIN_FLOORED_CLUSTERS),
        errors.panel.clusters(MIN_FLOORED_CLUSTERS),
    )
    if errors.kind != "auto" or roles == errors.panel.clusters(MIN_CLUSTERS):
        return [resolved.pooled()]
    floors = [f"cluster_{role}" for role in roles] if len(roles) == 2 else []
    return [resolved, *(replace(errors, kind=kind) for kind in floors)]
