"""The CUDA backend, for the same records and functions as the CPU backend. It needs the `cuda` extra."""
