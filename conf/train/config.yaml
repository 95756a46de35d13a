# Every key, its type and its default come from bibletensor/pipeline/settings.py.
# `bibletensor train --cfg job` prints them all.
defaults:
  - train_schema
  - launching
  - _self_
  - aligner: hmm
  - tagger: stacked
  - recipe: best
  - optional recipe_tagger: ${recipe}_${tagger}  # Where a recipe must give way to a tagger.
  - benchmark: null
  - data: null
  - launcher: null
  - search: null
  - override hydra/job_logging: none
