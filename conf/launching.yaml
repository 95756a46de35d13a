# Hydra writes nothing for a single run. A sweep's jobs go in numbered folders under `out`.
hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${sweep_folder:${out},runs/${now:%Y-%m-%d_%H-%M-%S}}
    subdir: ${hydra.job.num}
