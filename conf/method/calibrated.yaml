name: calibrated
false_alarm: 0.05    # the chance of any false alarm ...
horizon: 50          # ... within this many snapshots
statistics: [modularity, activity, mixing, sizes, attributes, splits, partners, local]
frozen: false        # true: the reference and the communities stay those of the baseline
period: 1            # the length of a cycle, such as 7 for days of the week
cycles: []           # if it is 1: the lengths of cycles that may be there, ascending
exclude: []          # baseline snapshots to leave out, counted from 0
k: null              # these three are chosen on held-out snapshots unless given
learning_rate: null
dropout: null
steps: 30            # of training
training: null  # how many baseline snapshots train; null chooses
