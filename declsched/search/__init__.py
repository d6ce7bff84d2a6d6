"""The search for the best schedule. No IR is known here."""
