"""The results of a monitor for the eye: a page, a notebook cell and a figure."""
