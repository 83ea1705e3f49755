# @package _global_
# Milev's section 7.3.1: fits to 10, 11, ..., 100 rows. That is 455,000 searches.
defaults:
  - override /study: forecast
  - override /gp: paper

gp:
  runs: 1
forecast:
  rows: 101
  start: 10
  refit_every: 1
  replications: 1000
