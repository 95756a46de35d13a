"""The semi-supervised tagger of Garrette and Baldridge (2013)."""
