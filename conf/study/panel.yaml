# @package _global_
defaults:
  - /schema/panel@_global_
