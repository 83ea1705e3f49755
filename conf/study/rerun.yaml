# @package _global_
defaults:
  - /schema/rerun@_global_
