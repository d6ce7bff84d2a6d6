"""The searches that a repair is made of. Each guesses edits, and lets the rules judge them."""
