"""What each command other than `train` does."""
