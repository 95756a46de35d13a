# `bibletensor reproduce`: the settings of `train` under the paper's recipe, and `dictionaries`.
defaults:
  - reproduce_schema
  - launching
  - _self_
  - aligner: hmm
  - tagger: tnt
  - recipe: paper
  - benchmark: null
  - data: null
  - override hydra/job_logging: none
