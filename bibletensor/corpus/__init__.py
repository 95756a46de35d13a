"""Verse references, tagsets, the tokeniser, and text as tensors."""
