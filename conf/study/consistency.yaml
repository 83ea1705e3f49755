# @package _global_
defaults:
  - /schema/consistency@_global_
  - /gp: default
