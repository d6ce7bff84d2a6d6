"""Whether one version of a function does what another did. No IR is known here."""
