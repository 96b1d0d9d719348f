# Every key but the first two goes to submitit. Add others with a plus: +cluster.slurm_qos=long
name: slurm
jobs: 4
timeout_min: 60
cpus_per_task: 2
mem_gb: 8
gpus_per_node: null
slurm_partition: null
slurm_account: null
