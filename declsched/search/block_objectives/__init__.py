"""Objectives on the order within a block. The file NAME.py defines `--objective NAME`, as its `CRITERION`."""
