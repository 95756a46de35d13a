# @package _global_
suffixes: false
discriminative: false
