"""What a user can ask for, over the analyses and the solvers. No IR is known here."""
