# The paper's Figure 1: 81 structural changes.
defaults:
  - config
  - override method: paper
  - override scenario: structural
  - _self_

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      scenario.lambda_in: range(10,19)
      scenario.lambda_out: range(2,11)
