"""A pretrained encoder, read through two probes, as more opinions for the stacked tagger."""
