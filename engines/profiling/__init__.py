"""Timing of engines and kernels on a GPU."""
