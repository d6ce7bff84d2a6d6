"""Finds the faults of an outside scheduler, and shrinks a case of each. No IR is known here."""
