"""The old name of a part of processes.py, until nothing imports it."""

from declsched.support.processes import both, has_spare_core, with_cores

__all__ = ["both", "has_spare_core", "with_cores"]
