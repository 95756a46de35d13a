# @package _global_
# The paper's setting, on what `bibletensor fetch edinburgh` and `bibletensor fetch ud` download.
defaults:
  - override /recipe: paper

data:
  bibles: data/edinburgh
  treebanks: data/ud
