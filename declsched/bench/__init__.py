"""`declsched bench`: every function of every input, under every scheduler. See docs/bench.md."""
