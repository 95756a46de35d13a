# HMM alignment on induced stems, with both directions trained to agree.
defaults:
  - hmm_schema
