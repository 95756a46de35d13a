# Brown clusters: an unsupervised baseline.
defaults:
  - brown_schema
