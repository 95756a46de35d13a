# @package _global_
# With -m: Optuna looks for the highest mean accuracy on the dev treebanks. Name the ranges on the command line:
#   'aligner.null_probability=interval(0.1,0.5)' 'projection.links=choice(forward,intersect)'
defaults:
  - override /hydra/sweeper: optuna

hydra:
  sweeper:
    direction: maximize
    n_trials: 20
    n_jobs: 1
    sampler:
      seed: 1  # so that the same command and out repeat the finished trials at no cost
