"""Batched dynamic programs over tag chains, shared by every tagger."""
