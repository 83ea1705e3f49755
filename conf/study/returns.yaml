# @package _global_
defaults:
  - /schema/returns@_global_
  - /gp: default
