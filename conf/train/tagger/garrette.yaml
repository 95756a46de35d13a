# Garrette and Baldridge (2013): label propagation, model minimisation, EM and an MEMM.
defaults:
  - garrette_schema
