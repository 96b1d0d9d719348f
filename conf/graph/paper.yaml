nodes: 1000
communities: 4
sizes: null           # relative sizes, such as [1,1,2,4]; equal by default
lambda_in: 18.0
lambda_out: 2.0
rates: null           # a whole symmetric matrix, in place of the two above
mean_degree: 30.0     # of the baseline. It fixes the number of edges per unit of lambda
theta_exponent: 2.0   # degree propensities have density theta^-exponent on [min, max]
theta_min: 4.0
theta_max: 64.0
attributes: 64
centre_variance: 3.0
noise: 1.0            # the deviation of attributes around their centre
presence: [1.0, 1.0]  # each snapshot keeps a random share of the nodes, in this range
wander: 0.0           # the relative deviation of each block's rate, an AR(1) series
wander_correlation: 0.5
cycle: [1.0]          # factors on all rates, repeated from the first snapshot on
persist: 0.0          # the share of a snapshot's edges that stay for the next
growth: 0.0           # of the nodes, per snapshot, from `nodes` in the first; degrees stay
turnover: 0.0         # each node's chance, per snapshot, to be replaced by a newcomer
bursts: 0.0           # the share of edges sent by 1% of the nodes, others in each snapshot
