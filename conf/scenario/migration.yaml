defaults: [none, _self_]
name: migration
share: 0.02  # of all nodes, moved to the first community
