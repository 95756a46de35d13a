"""What a person reads: progress, tables, TensorBoard's curves, plots and pages."""
