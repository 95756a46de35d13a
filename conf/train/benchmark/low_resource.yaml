# @package _global_
# Scottish Gaelic, Manx, K'iche' and Wolof.
defaults:
  - sources

languages: [gla, glv, quc, wol]
