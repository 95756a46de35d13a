# @package _global_
suffixes: true
discriminative: true
