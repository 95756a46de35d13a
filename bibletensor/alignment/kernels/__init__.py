"""The aligner's steps on one block as Triton kernels. Each module has the name of the module that holds its twin.

The twins have the equations, and `runtime.kernels` decides which of the two runs. A *lane* is one of the neighbouring
columns that a program works on together, and a *chunk* is a run of positions. No sum crosses from one tile to another,
and each has a fixed order, so a verse's result does not depend on the rest of its batch.
"""
