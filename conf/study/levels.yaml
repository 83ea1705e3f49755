# @package _global_
defaults:
  - /schema/levels@_global_
