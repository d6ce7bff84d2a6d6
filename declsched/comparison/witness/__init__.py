"""Looks for a witness: an input on which the earlier version is defined, and the later one does something else.

This is differential testing, guided by coverage. Both versions really run, with the callees that their modules define.
The input is made up as they ask for it, and holds only what is free: the parameters, memory, and what an external
function that no compiler knows does within its attributes.

A witness has to hold whatever the earlier version could have done. So a value that cannot be worked out is UNKNOWN and
differs from nothing, and a run ends as UNSURE where it cannot go on. Giving up only loses a witness.

    search.py       which inputs to try, and from which function
    interpreter.py  runs one invocation, and convergence.py runs several together
    instructions.py, actions.py, externals.py and labels.py  what each kind of operation does
    accesses.py     memory, with attributes.py and races.py for what makes an access undefined
    difference.py   whether two runs are sure to differ
    causes.py       which instruction is to blame, as facts for rules/against.lp
"""
