defaults: [none, _self_]
name: attribute_drift
step: 1.0  # each centre moves by U(0, step) per attribute and snapshot
