"""The stages in order, the cache and the run folder."""
