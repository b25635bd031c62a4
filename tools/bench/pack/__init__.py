"""Checks and times the kernels on a GPU. See docs/hardware-pack.md."""
