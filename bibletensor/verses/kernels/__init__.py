"""The Triton kernel of verse matching. Only `runtime.kernels` imports it, when a GPU needs it."""
