defaults: [none, _self_]
name: activity
factor: 1.01  # on all rates
