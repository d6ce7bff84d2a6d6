"""Files, text, graphs, limits and processes: what any program needs."""
