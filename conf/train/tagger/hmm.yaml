# A second-order HMM with logistic-regression emissions: a baseline. Add tagger.constrained=true for the dictionary.
defaults:
  - hmm_schema
