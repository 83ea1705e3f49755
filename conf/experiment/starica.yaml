# @package _global_
# Starica's sample and earnings (sections 3 and 6). Add data.path=PANEL; erc_paper is his estimate.
defaults:
  - override /study: levels

levels:
  earnings: forecast
  drop_short_histories: true
  drop_missing_industry: true
  winsorise: 0.01
