# @package _global_
defaults:
  - /schema/compare@_global_
  - /gp: default
