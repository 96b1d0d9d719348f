# The jobs of a cluster, as processes on this machine.
name: local
jobs: 4
timeout_min: 1440
gpus_per_node: null
