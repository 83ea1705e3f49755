"""Least squares with coefficients by group, beside controls and effects that all groups share."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from erclab.analysis.formulas.panel import Effects, group_matrix, remove_rounding_error
from erclab.primitives.errors import InputError
from erclab.primitives.kernels.jit import Floats, Integers
from erclab.primitives.linear import orthonormal

_MIN_EIGENVALUE = 1e-8  # of a group's correlation matrix
_TOLERANCE = 1e-11
_MAX_ITERATIONS = 2000


@dataclass(frozen=True)
class SharedTerms:
    """Fixed effects, and orthonormal columns that span the controls within those effects."""

    effects: Effects | None
    control_basis: Floats

    @classmethod
    def from_columns(cls, effects: Effects | None, weighted_controls: Floats) -> Self:
        within = weighted_controls if effects is None else effects.remove(weighted_controls)
        return cls(effects, orthonormal(remove_rounding_error(within, weighted_controls)))

    def residualize(self, weighted: Floats) -> Floats:
        """Project the effects and the controls out of weighted columns."""
        within = weighted if self.effects is None else self.effects.remove(weighted)
        return within - self.control_basis @ (self.control_basis.T @ within)


class GroupedDesign:
    """Weighted columns (rows x coefficients), each with a separate coefficient in every group.

    Attributes
    ----------
    basis : sparse array, shape (rows, groups * coefficients)
        Orthonormal columns, each within one group. Those that a group lacks are zero.
    is_identified : ndarray, shape (groups,)
        Whether the group's rows identify all of its coefficients.
    leverages : ndarray, shape (rows,)
    """

    def __init__(self, design: Floats, codes: Integers) -> None:
        row_count, column_count = design.shape
        products = (design[:, :, np.newaxis] * design[:, np.newaxis, :]).reshape(row_count, -1)
        grams = (group_matrix(codes) @ products).reshape(-1, column_count, column_count)
        lengths = np.sqrt(np.einsum("gii->gi", grams))
        lengths[lengths == 0] = 1
        correlations = grams / lengths[:, :, np.newaxis] / lengths[:, np.newaxis, :]
        eigenvalues, eigenvectors = np.linalg.eigh(correlations)
        is_spanned = eigenvalues > _MIN_EIGENVALUE
        scales = np.where(is_spanned, eigenvalues, np.inf) ** -0.5
        self._whitening = eigenvectors * scales[:, np.newaxis, :] / lengths[:, :, np.newaxis]
        whitened = np.einsum("ri,rij->rj", design, self._whitening[codes])
        columns = codes[:, np.newaxis] * column_count + np.arange(column_count)
        row_starts = np.arange(row_count + 1) * column_count
        shape = row_count, len(grams) * column_count
        self.basis = sparse.csr_array((whitened.ravel(), columns.ravel(), row_starts), shape)
        self._codes, self._whitened = codes, whitened
        self.is_identified = is_spanned.all(axis=1)
        self.leverages = (whitened**2).sum(axis=1)

    def compute_row_weights(self) -> Floats:
        """Return rows x coefficients: each row's weight in its own group's regression."""
        return np.einsum("rij,rj->ri", self._whitening[self._codes], self._whitened)

    def solve(self, target: Floats, shared: SharedTerms) -> tuple[Floats, Floats]:
        """Return groups x coefficients, and the residuals, of a weighted ``target``.

        Conjugate gradients need few steps, since the shared terms change the identity matrix
        little. A direction that the effects span, such as a firm's intercept, stays at zero.
        """
        basis, size = self.basis, self.basis.shape[1]
        normal_matrix = LinearOperator(
            (size, size), lambda vector: basis.T @ shared.residualize(basis @ vector), dtype=float
        )
        solution, status = cg(
            normal_matrix,
            basis.T @ shared.residualize(target),
            rtol=0,
            atol=_TOLERANCE * np.linalg.norm(target),
            maxiter=_MAX_ITERATIONS,
        )
        if status:
            raise InputError(
                "The groups' coefficients are nearly collinear with the controls and the absorbed "
                "effects. Use larger groups, or fewer controls and effects."
            )
        by_group = solution.reshape(self._whitening.shape[:2])
        coefficients = np.einsum("gij,gj->gi", self._whitening, by_group)
        return coefficients, shared.residualize(target - basis @ solution)


def has_confounded_slopes(
    design: GroupedDesign, intercepts: GroupedDesign, shared: SharedTerms
) -> bool:
    """Return whether the groups' slopes span a control that their intercepts do not."""
    effects_only = SharedTerms(shared.effects, shared.control_basis[:, :0])

    def count_remaining_controls(groups: GroupedDesign) -> int:
        residuals = [groups.solve(column, effects_only)[1] for column in shared.control_basis.T]
        return int(np.linalg.matrix_rank(np.array(residuals), tol=1e-6)) if residuals else 0

    return count_remaining_controls(design) < count_remaining_controls(intercepts)


def centre_within_groups(values: Floats, weights: Floats, codes: Integers) -> Floats:
    """Return a vector or the columns of a matrix less their weighted mean in each group."""
    sums = group_matrix(codes, weights)
    return values - ((sums @ values).T / sums.sum(axis=1)).T[codes]
