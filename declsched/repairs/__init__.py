"""The edits that make a schedule valid. No IR is known here."""
