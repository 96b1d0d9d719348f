name: migration
share: 0.02  # of all nodes, moved to the first community
