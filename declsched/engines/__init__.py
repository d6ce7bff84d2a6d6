"""clingo and z3, which know no schedule."""
