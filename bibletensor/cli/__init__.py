"""The only package that sees Hydra or the command line."""
