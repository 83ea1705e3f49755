# @package _global_
defaults:
  - /schema/apply@_global_
