# @package _global_
# Milev's section 7.1. Add simulation.process=arctan for his other curve.
defaults:
  - override /study: simulation
  - override /gp: paper

gp:
  runs: 1
simulation:
  snr: .inf
  rows: 100
  replications: 10
