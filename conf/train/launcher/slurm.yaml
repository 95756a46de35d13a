# @package _global_
# With -m: a Slurm job for each, through submitit. out and cache must be on a disk that the nodes share.
defaults:
  - override /hydra/launcher: submitit_slurm

memory: 24  # a job cannot see its Slurm limit, so keep this under mem_gb and the GPU's memory

hydra:
  launcher:
    submitit_folder: ${hydra.sweep.dir}/../.submitit/%j
    gpus_per_node: 1
    cpus_per_task: 8
    mem_gb: 32
    timeout_min: 240
    max_num_timeout: 3  # a job that runs out of time is queued again, and resumes
