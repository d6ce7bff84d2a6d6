"""Proposes the merges of a whole function, in about linear time. It judges nothing: the rules do that.

A proposal is a `Cfg`, made in three passes:

    entries    gives each cycle one entry
    loops      gives each loop one exit, one latch and a continue target
    branches   gives each branch and each switch its merge

ssa_updater.py then works out the phis and the flags, and driver.py tries variants of the passes.

Where merges and splits are not enough, a pass adds a flag or a one-case switch, and notes an obstacle.
The scheme is that of Ramsey's "Beyond Relooper", cut down to the few jumps that SPIR-V has.
"""
