# @package _global_
# The poster's figure: its three models, by the amount of labelled text.
defaults:
  - override /recipe: paper

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: plain,is,is_dp
      labelled_tokens: 5000,10000,20000,30000,40000,50000
