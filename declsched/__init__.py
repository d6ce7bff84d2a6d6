"""Solve, verify and repair compiler schedules from declared rules.

The supported interface is the command line. Every module of this package is private.
"""

__version__ = "0.1.0"
__all__ = ["__version__"]
