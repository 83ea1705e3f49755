# @package _global_
defaults:
  - /schema/summary@_global_
