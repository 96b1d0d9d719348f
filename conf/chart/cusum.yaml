name: cusum
slack: 0.5      # k, in deviations
threshold: 4.0  # h, in deviations
