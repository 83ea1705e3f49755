"""Pareto ranks on loss and size."""

from erclab.primitives.kernels.jit import Integers, kernel


@kernel
def count_dominators(sizes: Integers, seen: Integers, counts: Integers) -> None:
    """For members in order of loss, count the earlier ones that are no larger.

    ``seen`` is zeros, one for each size.
    """
    for member in range(len(sizes)):
        counts[member] = seen[sizes[member]]
        for size in range(sizes[member], len(seen)):
            seen[size] += 1
