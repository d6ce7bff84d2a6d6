"""Facts about a function that the solvers are given, and the pruning that keeps their search small."""
