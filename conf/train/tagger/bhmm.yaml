# Hasan and Ng (2009): a Bayesian HMM under the projected dictionary.
defaults:
  - bhmm_schema
