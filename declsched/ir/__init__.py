"""The model, its edits, and what an operation means. Plain data."""
