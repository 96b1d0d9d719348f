# The paper's Table 1 (four large changes) and Table 2 (no change).
defaults:
  - config
  - override method: paper
  - _self_

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      scenario: split,merge,new_community,attribute_drift,none
