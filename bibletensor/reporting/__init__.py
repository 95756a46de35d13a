"""Progress bars, tables and TensorBoard."""
