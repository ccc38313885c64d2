"""What stands between the kernels and Numba: options, SIMD lanes, and the disk cache."""
