"""Every limit of a proof. Each counts steps or sizes, never seconds, so a verdict is the same on every machine.

Soundness rests on none of them: past a limit, the prover knows less.
"""

from __future__ import annotations

# One proof
STEPS_AT_LEAST = 60_000
STEPS_FOR_A_NODE = 80
STEPS_FOR_A_QUESTION = 4
STEPS_FOR_A_STORE = 2
STEPS_TO_RUN_A_NODE_AGAIN = 10
MOST_RUNS = 8  # of the target, each with other guesses
MOST_BLIND_RUNS = 2  # of those, after a failure that names no guess
MOST_LIFTED_HEADERS = 40
DEEPEST_STACK = 60  # work that lies deeper is done first, from the top of the stack, and remembered

# Terms
DEEPEST_LOGIC = 24  # of a Boolean that becomes a path condition
LARGEST_THREADED_GATE = 24  # whose arms are compared with a constant one by one
LONGEST_INSERT_CHAIN = 24
MOST_REGROUPED_OPERANDS = 12
LONGEST_OFFSET_CHAIN = 6  # that is regrouped
DEEPEST_SIGN = 4  # of an index that is shown not to be negative

# Memory
LONGEST_ADDRESS = 32  # in offsets
DEEPEST_INDEX = 8
LONGEST_WALK = 400  # down a chain of stores
SHORT_WALK = 6  # once the walks have had their share, which keeps the time linear
WALK_STEPS_AT_LEAST = 500_000  # enough for a block of some 2,000 instructions that a scheduler has shuffled
WALK_STEPS_FOR_A_NODE = 25
MOST_COVERING_PLACES = 16
LONGEST_GLANCE = 24  # stores that are compared to see whether the source's memory can be taken over
MOST_GLANCES = 3

# Questions
MOST_TRIES = 6  # of one question, each for other paths
MOST_GATE_SPLITS = 3  # inside each other
DEEPEST_GATE_SPLIT = 4
WIDEST_GATE_SPLIT = 4  # operands in which a gate is looked for
CANDIDATES_BY_SHAPE = 60  # facts about other terms that are tried
CANDIDATES_BY_CASES = 12
CANDIDATES_BY_ARITHMETIC = 2
FURTHEST_FACT = 3000
MOST_TESTS = 32  # parts of one branch's condition
DEEPEST_TEST = 12
DEEPEST_POISON = 6  # of the operands whose poison would reach a fact
MOST_POISON_OPERANDS = 24
DEEPEST_ADDRESS_CHOICE = 4

# Loops
LARGEST_PHI_WEB = 200
DEEPEST_FORESIGHT = 8  # of an address that a loop has yet to compute
MOST_COPIED_CELLS = 4
DEEPEST_PARTNER = 12
MOST_EXPRESSIONS = 400  # that are offered as partners
MOST_HARD_LOOKS = 3
LARGEST_SKETCH = 16
MOST_STALE_CELLS = 64

# z3
Z3_QUESTIONS_AT_LEAST = 6
NODES_FOR_A_Z3_QUESTION = 100
Z3_STEPS = 400_000
# Divides the steps each time z3 gives up, as later questions are mostly about the same hard terms.
Z3_BACK_OFF = 10
Z3_STEPS_AT_LEAST = 4_000
SMALL_INPUT = 2  # bits, in a first search for a counterexample
WIDEST_SCALAR = 128
DEEPEST_FORMULA = 7
WIDEST_FORMULA = 64
DEEPEST_ATOM = 4
LARGEST_CONDITION = 300
DEEPEST_CONDITION = 100
MOST_ATOMS = 24
ATOMS_OF_A_PATH = 6  # that are spelt out even if they share no value with the others


class TooDeep(Exception):
    """Its arguments are those of the call that has to be made first."""


class OverBudget(Exception):
    pass


class Budget:
    __slots__ = ("left",)

    def __init__(self, nodes: int) -> None:
        self.left = STEPS_AT_LEAST + STEPS_FOR_A_NODE * nodes

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise OverBudget
