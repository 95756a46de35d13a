"""Published taggers that learn from projected labels, and the unsupervised baselines."""
