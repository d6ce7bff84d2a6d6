"""Facts, the solver drivers, and the stages of a search. No IR is known here."""
