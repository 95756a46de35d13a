"""Matching the verses of two Bibles, and bringing them to one numbering."""
