"""Looks for an input on which the earlier version is defined and the later one does something else.

Both versions run on the same input, which is made up as they ask for it: parameters, memory, and what each unknown
operation gives and writes. Whatever the model cannot work out is UNKNOWN, and no witness rests on it.
"""
