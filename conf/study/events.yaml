# @package _global_
defaults:
  - /schema/events@_global_
