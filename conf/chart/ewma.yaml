name: ewma
alpha: 0.2
width: 3.0           # in deviations of the average
fixed_limits: false  # true: the limits that Eq 8 tends to, from the first step
