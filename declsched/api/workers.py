"""The old name of batches.py, until nothing imports it."""

from declsched.api.batches import ignore, run

__all__ = ["ignore", "run"]
