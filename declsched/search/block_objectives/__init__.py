"""Objectives on the order within a block. The file NAME.py defines `--objective NAME`, as its `CRITERION`."""

import pkgutil

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))
