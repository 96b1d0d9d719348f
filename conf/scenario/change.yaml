defaults: [none, _self_]
name: change  # that of a generator of your own
