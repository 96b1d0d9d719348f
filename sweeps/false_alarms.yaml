# The default method without a change, on short baselines and on networks like real ones.
defaults:
  - config
  - _self_

replications: 200

hydra:
  mode: MULTIRUN
  sweeper:
    cases:
      networks:
        - baseline=8,20,50
        - graph.presence=[0.5,1]
        - graph.wander=0.05
        - graph.cycle=[1,1,1,1,1,0.33,0.33] method.period=7
        - graph.persist=0.7
        - graph.growth=0.005
        - graph.turnover=0.02
        - graph.bursts=0.1
