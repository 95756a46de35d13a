# @package _global_
# With -m: jobs side by side on this machine. They divide its cores and the default memory budget.
defaults:
  - override /hydra/launcher: joblib

hydra:
  launcher:
    n_jobs: 2
