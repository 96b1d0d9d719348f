defaults: [none, _self_]
name: split
keep_degrees: false  # true: every node keeps its expected degree
edges_only: false    # true: degrees and attributes stay; the halves keep their centre
