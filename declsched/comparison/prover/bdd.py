"""Path conditions, as reduced ordered binary decision diagrams (Bryant, 1986).

The variables of later blocks are on top, so that taking a branch and joining again cost the same however long the path
before them is.
"""

from __future__ import annotations

from declsched.comparison.prover.budget import DEEPEST_STACK, Budget, TooDeep

_PLACE = 32  # the low bits of a variable count those before it, and the others give the place of its block
_NO_VARIABLE = -1


class Condition:
    """A set of paths, with the operators of a set. Equal conditions are one object."""

    __slots__ = ("bdd", "birth", "high", "low", "negation", "number", "variable")
    bdd: Bdd
    variable: int  # the newest that it depends on
    low: Condition  # what it is where that variable is false
    high: Condition
    negation: Condition
    number: int  # in the order of their making. Of a condition and its negation, one is even
    birth: int  # the latest event that it depends on

    def __and__(self, other: Condition) -> Condition:
        if self.variable == _NO_VARIABLE:
            return other if self is TRUE else FALSE
        if other.variable == _NO_VARIABLE:
            return self if other is TRUE else FALSE
        return self if self is other else self.bdd.conjunction(self, other)

    def __or__(self, other: Condition) -> Condition:
        return (self.negation & other.negation).negation

    def __sub__(self, other: Condition) -> Condition:
        return self & other.negation

    def __xor__(self, other: Condition) -> Condition:
        return self.choose(other.negation, other)

    def __invert__(self) -> Condition:
        return self.negation

    def implies(self, other: Condition) -> bool:
        return other is TRUE or self & other.negation is FALSE

    def meets(self, other: Condition) -> bool:
        return self & other is not FALSE

    def choose(self, then: Condition, otherwise: Condition) -> Condition:
        return then if then is otherwise else (self & then) | (otherwise - self)

    def given(self, known: Condition) -> Condition:
        """A simple condition that equals this one wherever `known` holds."""
        return self if self.variable == _NO_VARIABLE else self.bdd.restricted(self, known, 0)

    @property
    def is_negated(self) -> bool:
        return self.number % 2 == 1

    @property
    def last_place(self) -> int:
        return self.variable >> _PLACE


def _pair(number: int, variable: int, birth: int) -> Condition:
    """A condition and its negation, still without their branches."""
    plain, negated = Condition(), Condition()
    plain.number, plain.negation = number, negated
    negated.number, negated.negation = number + 1, plain
    plain.variable = negated.variable = variable
    plain.birth = negated.birth = birth
    return plain


FALSE = _pair(0, _NO_VARIABLE, 0)
TRUE = FALSE.negation


class Bdd:
    """Makes the conditions of one proof."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self.place = 0  # of the block that new variables belong to
        self._births: dict[int, int] = {}  # by the variable
        self._nodes: dict[tuple[int, Condition, Condition], Condition] = {}
        self._conjunctions: dict[tuple[Condition, Condition], Condition] = {}
        self._restrictions: dict[tuple[Condition, Condition], Condition] = {}

    def variable(self, birth: int) -> Condition:
        variable = self.place << _PLACE | len(self._births)
        self._births[variable] = birth
        return self._node(variable, FALSE, TRUE)

    def variables(self, condition: Condition) -> set[int]:
        nodes, seen = [condition], {condition}
        for node in nodes:
            if node.variable == _NO_VARIABLE:
                continue
            for branch in (node.low, node.high):
                if branch not in seen and branch.negation not in seen:
                    seen.add(branch)
                    nodes.append(branch)
        self._budget.spend(len(nodes) // 2)
        return {node.variable for node in nodes} - {_NO_VARIABLE}

    def conjunction(self, one: Condition, other: Condition) -> Condition:
        pending = [(one, other)]
        while True:
            try:
                result = self._conjunction(*pending[-1], 0)
            except TooDeep as deeper:
                pending.append(deeper.args)
                continue
            pending.pop()
            if not pending:
                return result

    def restricted(self, condition: Condition, known: Condition, depth: int) -> Condition:
        """Coudert and Madre's restrict."""
        if _NO_VARIABLE in (condition.variable, known.variable) or depth > DEEPEST_STACK:
            return condition
        if condition is known or condition is known.negation:
            return TRUE if condition is known else FALSE
        result = self._restrictions.get((condition, known))
        if result is None:
            self._budget.spend(1)
            result = self._restrictions[condition, known] = self._restricted(condition, known, depth + 1)
        return result

    def _restricted(self, condition: Condition, known: Condition, depth: int) -> Condition:
        if known.variable > condition.variable:
            return self.restricted(condition, known.low | known.high, depth)
        low, high = (known.low, known.high) if known.variable == condition.variable else (known, known)
        if low is FALSE:
            return self.restricted(condition.high, high, depth)
        if high is FALSE:
            return self.restricted(condition.low, low, depth)
        low, high = self.restricted(condition.low, low, depth), self.restricted(condition.high, high, depth)
        return self._node(condition.variable, low, high)

    def _node(self, variable: int, low: Condition, high: Condition) -> Condition:
        if low is high:
            return low
        is_negated = low.number % 2
        if is_negated:
            low, high = low.negation, high.negation
        node = self._nodes.get((variable, low, high))
        if node is None:
            birth = max(self._births[variable], low.birth, high.birth)
            node = self._nodes[variable, low, high] = _pair(2 * len(self._nodes) + 2, variable, birth)
            negation = node.negation
            node.bdd, node.low, node.high = self, low, high
            negation.bdd, negation.low, negation.high = self, low.negation, high.negation
        return node.negation if is_negated else node

    def _conjunction(self, one: Condition, other: Condition, depth: int) -> Condition:
        if one.number > other.number:
            one, other = other, one
        if one is TRUE or one is other:
            return other
        if one is FALSE or one is other.negation:
            return FALSE
        result = self._conjunctions.get((one, other))
        if result is None:
            if depth > DEEPEST_STACK:
                raise TooDeep(one, other)
            self._budget.spend(1)
            variable = max(one.variable, other.variable)
            low, high = (one.low, one.high) if one.variable == variable else (one, one)
            other_low, other_high = (other.low, other.high) if other.variable == variable else (other, other)
            low = self._conjunction(low, other_low, depth + 1)
            high = self._conjunction(high, other_high, depth + 1)
            result = self._conjunctions[one, other] = self._node(variable, low, high)
        return result
