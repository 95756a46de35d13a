"""Sizes in bytes. This module does not import torch, so that `align` can read its input while torch loads."""

GIGABYTE = 10**9

# A cell is a pair of tokens in one verse. These are the bytes that aligning takes for each, at its peak.
CPU_CELL_BYTES = 36
GPU_CELL_BYTES = 34  # On an H100, whole Bibles took 18, and New Testaments, which have more padding, 33.


def cell_bytes(device_type: str) -> int:
    """Return the memory that it takes to align one cell."""
    return GPU_CELL_BYTES if device_type == "cuda" else CPU_CELL_BYTES


def describe_size(size: float) -> str:
    """Write a number of bytes in megabytes or gigabytes."""
    return f"{size / GIGABYTE:.1f} GB" if size >= GIGABYTE else f"{size / 1e6:.0f} MB"
