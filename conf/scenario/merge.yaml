name: merge
keep_degrees: false  # true: every node keeps its expected degree
