# @package _global_
defaults:
  - /schema/forecast@_global_
  - /gp: default
  - _self_

# Every forecast needs a search of its own, so each gets one run.
gp:
  runs: 1
