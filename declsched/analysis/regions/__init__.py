"""Floating control: where a region may go, and the graph that results."""
