"""Code that numba compiles. Kernels never allocate: their callers hand them scratch arrays."""
