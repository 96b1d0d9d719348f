"""The communities and ties of one graph, as functions of its symmetric sparse adjacency matrix."""
