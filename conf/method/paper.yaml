# @package _global_
defaults:
  - override /chart: ewma

method:
  name: paper
  k: 4
  hidden: []               # widths of graph convolutions before the last
  dropout: 0.5
  regulariser: srco        # Eq 5; or collapse, Eq 4
  regulariser_weight: 1.0
  epochs: 5
  learning_rate: 0.001
  weight_decay: 0.0005
