defaults: [none, _self_]
name: centre_shift
step: 0.03  # added to every attribute of the first community's centre
