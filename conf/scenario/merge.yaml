defaults: [none, _self_]
name: merge
keep_degrees: false  # true: every node keeps its expected degree
edges_only: false    # true: degrees and attributes stay; both parts keep their centres
