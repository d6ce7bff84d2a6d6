"""The public calls and objects, which the command line uses too. They never print and never exit."""
