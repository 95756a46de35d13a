"""The sampler's own Triton kernel. Those of its paths are in `chain.kernels`."""
