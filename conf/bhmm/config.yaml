# Every key, its type and its default come from BhmmSettings in bibletensor/commands/bhmm/settings.py.
# `bibletensor bhmm --cfg job` prints them all.
defaults:
  - bhmm_schema
  - launching
  - _self_
  - recipe: best
  - model: null
  - experiment: null
  - override hydra/job_logging: none
