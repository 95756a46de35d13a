"""The work behind `align`. `aligner` has the Python API, and `command` the course of the command.

`options` and `command` do not import torch, so that a large input is read while torch loads.
"""
