"""The methods for one graph, beside their peers."""
