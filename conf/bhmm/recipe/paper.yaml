# @package _global_
# The baseline of Hasan and Ng (2009). Add suffixes=true for +IS, and discriminative=true for +DP.
# BhmmSettings.paper() reads this file too.
labelled_counts: false
soft_lexicon: false
suffixes: false
alpha: 1.0
beta: 1.0
learn_alpha: true
learn_beta: true
