# @package _global_
# With -m: submitit without a cluster, to try a sweep before launcher=slurm. All jobs start at once.
defaults:
  - override /hydra/launcher: submitit_local

memory: 2

hydra:
  launcher:
    submitit_folder: ${hydra.sweep.dir}/../.submitit/%j
    timeout_min: 240
