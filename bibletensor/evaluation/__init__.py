"""Scores. Nothing is drawn here."""
