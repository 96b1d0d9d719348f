defaults: [none, _self_]
name: new_community
keep_degrees: false  # true: every node keeps its expected degree
growth: 0.25         # new nodes, as a share of the old
edges_only: false    # true: degrees and attributes stay; it forms of nodes that were there
