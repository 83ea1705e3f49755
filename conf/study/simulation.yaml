# @package _global_
defaults:
  - /schema/simulation@_global_
  - /gp: default
