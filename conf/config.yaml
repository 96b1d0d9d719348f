defaults:
  - _self_
  - chart: null
  - encoder: null
  - method: calibrated
  - graph: paper
  - scenario: none
  - compute: default
  - cluster: null
  - override hydra/sweeper: gathering
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

baseline: 50        # Phase I snapshots
monitored: 50       # Phase II snapshots
replications: 100
seed: 0
equal_false_alarm: null  # sets each method's limit to this chance of a false alarm in Phase II ...
limit_runs: null         # ... on so many runs without a change; by default twice the replications
out: null           # runs/<a hash of the settings>

hydra:              # all output goes to `out`, so Hydra makes no folder of its own
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: .
    subdir: .
  help:
    template: |
      Run a simulation study.

        jaxdmon simulate method=paper scenario=split replications=100 seed=0 out=DIR
        jaxdmon simulate -m scenario=structural 'scenario.lambda_in=range(10,19)' out=DIR
        jaxdmon simulate -cn figure1 out=DIR
        jaxdmon simulate -m method=paper,blocks scenario=none,split scenario.start=30 equal_false_alarm=0.05 out=DIR

      With -m, any key can take several values, and applies to the cells that have it. The same
      command resumes a stopped study, and one with more cells or replications adds to it.
      Named studies: figure1, tables, corner, subtle, false_alarms.
      --plugins FILE.py adds its methods, scenarios, generators and smaller parts to the choices.
      --hydra-help lists Hydra's flags.

      Choices:
      $APP_CONFIG_GROUPS
      Settings:
      $CONFIG
