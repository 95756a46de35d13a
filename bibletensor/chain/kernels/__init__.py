"""The chains' dynamic programs as Triton kernels, in which a program takes one sentence through all its steps.

The twins have the equations, and `runtime.kernels` decides which of the two runs. A state is numbered
`middle * tag_count + new`. A program takes STATES of them at a time, so one compiled kernel serves any tagset and both
orders. Between steps the states' scores lie in memory, behind a barrier.
"""
