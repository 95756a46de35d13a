"""Tags carried across alignments: votes, labels and tag dictionaries."""
