# @package _global_
# Milev's section 7.3: 250 runs on 10,000 rows. The smaller sizes give the real rate.
defaults:
  - override /study: consistency
  - override /gp: paper

gp:
  runs: 1
consistency:
  rows: [100, 300, 1000, 3000, 10000]
  replications: 30
  best_of: 250
