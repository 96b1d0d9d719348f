name: none
start: 1        # the monitored snapshot with which a change begins, from 1
duration: null  # how many snapshots it lasts; by default to the end
ramp: 0         # how many it takes to reach its full size
