# @package _global_
# The baseline of Hasan and Ng (2009). Add suffixes=true for +IS, and discriminative=true for +DP.
# BhmmSettings.paper() is the same from Python.
labelled_counts: false
soft_lexicon: false
suffixes: false
sweeps: 400
chains: 2
learn_beta: true
