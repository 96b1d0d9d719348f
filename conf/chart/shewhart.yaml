name: shewhart
width: 3.0  # in deviations
