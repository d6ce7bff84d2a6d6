"""The z3 back end: SMT-LIB templates, filled in from the same facts that clingo gets."""
