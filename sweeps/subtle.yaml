# Seven subtle changes, with every method at one false-alarm rate.
defaults:
  - config
  - _self_

equal_false_alarm: 0.05
replications: 150
limit_runs: 500

hydra:
  mode: MULTIRUN
  sweeper:
    cases:
      methods:
        - method=calibrated
        - method=paper
        - method=lad replications=15 limit_runs=60  # these two are slow, and see next to nothing
        - method=scpd replications=15 limit_runs=60
        - method=blocks method.k=4 method.alpha=0.2,1  # 1 gives Hotelling's chart
      changes:
        - scenario=structural scenario.lambda_in=17.7 scenario.lambda_out=2
        - scenario=structural scenario.lambda_in=18 scenario.lambda_out=2.05
        - scenario=rewiring,activity,pair_shift,migration,centre_shift
