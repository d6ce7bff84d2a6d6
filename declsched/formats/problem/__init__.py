"""declsched's own problem format: JSON for programs, and .sched for people. docs/formats.md defines both."""
