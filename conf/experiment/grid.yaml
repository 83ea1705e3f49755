# @package _global_
# Population size x depth x noise x process, for both presets: 32 cells.
# An option on the command line replaces its row below, as gp=paper does.
defaults:
  - override /study: simulation

gp:
  runs: 1
simulation:
  # A share of recoveries then has a standard error of 0.07 at most.
  replications: 50

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      gp: default,paper
      gp.population: 500,3000
      gp.max_depth: 6,10
      simulation.snr: 80,5
      simulation.process: quadratic,arctan
