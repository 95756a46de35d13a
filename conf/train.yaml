# Every key, its type and its default come from bibletensor/pipeline/settings.py.
# `bibletensor train --cfg job` prints them all.
defaults:
  - train_schema
  - _self_
  - launching
  - tagger: tnt
  - recipe: best
  - benchmark: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: standard_error
