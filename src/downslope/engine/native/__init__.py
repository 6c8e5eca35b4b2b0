"""The bridge to Numba: a vocabulary for kernels, its machine code, and the cache of both."""
