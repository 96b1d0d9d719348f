# The corner of Figure 1 in which changes are hard to see, with three methods at one false-alarm rate.
defaults:
  - config
  - override scenario: structural
  - _self_

equal_false_alarm: 0.05

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      method: paper,blocks,calibrated
      scenario.lambda_in: 17.2,17.4,17.6,17.8,18
      scenario.lambda_out: 2,2.025,2.05,2.075,2.1
