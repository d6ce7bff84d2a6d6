"""The catalogue of rules, users' rules, and the facts that they read."""
