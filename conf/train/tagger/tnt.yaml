# Brants (2000): a trigram HMM with a suffix model.
defaults:
  - tnt_schema
