defaults: [none, _self_]
name: pair_shift
share: 0.1  # one pair of communities talks this much more, and another this much less
