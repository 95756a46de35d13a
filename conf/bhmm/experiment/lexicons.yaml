# @package _global_
# Lexicons 1 and 2 by their threshold d, with and without induced suffixes.
defaults:
  - override /recipe: paper

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      lexicon: 1,2
      suffixes: false,true
      threshold: 1,2,5,10
