defaults: [none, _self_]
name: rewiring
share: 0.003  # of all edges, moved from within to between communities
