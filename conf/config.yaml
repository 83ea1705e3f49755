# Options and their defaults are dataclasses: experiments/config.py and each study's config.py.
defaults:
  - study: returns
  - cluster: local
  - _self_
  - experiment: null
  - override hydra/help: erclab
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  # Hydra must write nothing into `out` before we have checked what is there.
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${erclab.folder:${out}}
    subdir: .
  job:
    name: erclab
    chdir: false
  callbacks:
    sweep:
      _target_: erclab.experiments.sweeping.callback.Sweep
