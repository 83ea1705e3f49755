"""Linear algebra on columns whose scales differ widely, and some of which are redundant."""

import numpy as np

from erclab.primitives.kernels.jit import Floats

# A column is redundant if the earlier ones leave less than this share of its length.
_COLLINEAR = 1e-9


def column_scales(matrix: Floats) -> Floats:
    """Each column's length, or 1 for a column of zeros."""
    with np.errstate(all="ignore"):
        largest = np.abs(matrix).max(axis=0, initial=0)
        return np.where(largest == 0, 1.0, largest * np.linalg.norm(matrix / largest, axis=0))


def independent_columns(matrix: Floats) -> np.ndarray:
    """For each column, whether it adds a direction to the earlier ones."""
    matrix = np.nan_to_num(matrix, posinf=0, neginf=0)
    # The triangle of a QR has the columns' geometry in far fewer rows.
    columns = np.asarray(np.linalg.qr(matrix / column_scales(matrix), mode="r"))
    basis, is_new = columns[:, :0], np.zeros(matrix.shape[1], bool)
    for place, column in enumerate(columns.T):
        for _ in range(2):  # one pass of Gram-Schmidt is not accurate enough
            column = column - basis @ (basis.T @ column)
        if (rest := np.linalg.norm(column)) > _COLLINEAR:
            basis, is_new[place] = np.column_stack([basis, column / rest]), True
    return is_new


def orthonormal(matrix: Floats) -> Floats:
    """Orthonormal columns that span the same space, built up in the same order."""
    kept = np.nan_to_num(matrix[:, independent_columns(matrix)], posinf=0, neginf=0)
    return np.linalg.qr(kept / column_scales(kept))[0]
