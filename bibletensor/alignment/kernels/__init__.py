"""The aligners' steps as Triton kernels, each of which takes both languages of a whole group of blocks at a launch.

The twins have the equations, and `runtime.kernels` decides which of the two runs. `tables` tells a program where its
block lies. `diagonal` and `ibm2` give each slot a thread, which sweeps over the other language's positions. `hmm` runs
forward-backward, by `resident_scan` for verses of ordinary length and by `banded_scan` for long ones.

No sum crosses from one tile to another, and each has a fixed order, so a verse's result does not depend on its batch.
"""
