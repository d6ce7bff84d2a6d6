"""Path conditions, as binary decision diagrams.

A condition is an int, and `condition ^ 1` is its negation. The variables of later blocks are on top, so that taking a branch
and joining again cost the same however long the path before them is.
"""

from __future__ import annotations

from declsched.comparison.prover.budget import DEEPEST, Budget, TooDeep

FALSE, TRUE = 0, 1
_PLACE = 32  # the bits of a variable that count those before it


class Bdd:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        # By node, which is `condition >> 1`. No low branch is negated.
        self._variables, self._lows, self._highs, self._births = [-1], [FALSE], [FALSE], [0]
        self._variable_births: dict[int, int] = {}
        self.place = 0  # of the block that new variables belong to
        self._nodes: dict[tuple[int, int, int], int] = {}
        self._conjunctions: dict[tuple[int, int], int] = {}
        self._simplified: dict[tuple[int, int], int] = {}

    def variable(self, birth: int) -> int:
        variable = self.place << _PLACE | len(self._variable_births)
        self._variable_births[variable] = birth
        return self._node(variable, FALSE, TRUE)

    def last_place(self, condition: int) -> int:
        return self._variables[condition >> 1] >> _PLACE

    def top(self, condition: int) -> int:
        """Its newest variable, or -1."""
        return self._variables[condition >> 1]

    def birth(self, condition: int) -> int:
        """The latest event that it depends on."""
        return self._births[condition >> 1]

    def branches(self, condition: int) -> tuple[int, int]:
        """What it is where its top variable is false, and where that is true."""
        node, sign = condition >> 1, condition & 1
        return self._lows[node] ^ sign, self._highs[node] ^ sign

    def variables(self, condition: int) -> set[int]:
        nodes, seen = [condition >> 1], {condition >> 1, 0}
        for node in nodes:
            fresh = {self._lows[node] >> 1, self._highs[node] >> 1} - seen
            seen |= fresh
            nodes += fresh
        self._budget.spend(len(nodes) // 2)
        return {self._variables[node] for node in nodes}

    def both(self, one: int, other: int) -> int:
        if one <= TRUE:
            return other if one else FALSE
        if other <= TRUE or one == other:
            return one if other else FALSE
        pending = [(one, other)]
        while True:
            try:
                result = self._both(*pending[-1], 0)
            except TooDeep as deeper:
                pending.append(deeper.args)
                continue
            pending.pop()
            if not pending:
                return result

    def either(self, one: int, other: int) -> int:
        return self.both(one ^ 1, other ^ 1) ^ 1

    def without(self, one: int, other: int) -> int:
        return self.both(one, other ^ 1)

    def implies(self, one: int, other: int) -> bool:
        return self.both(one, other ^ 1) == FALSE

    def choose(self, condition: int, then: int, otherwise: int) -> int:
        if then == otherwise:
            return then
        return self.either(self.both(condition, then), self.both(condition ^ 1, otherwise))

    def given(self, condition: int, known: int, depth: int = 0) -> int:
        """A simple condition that equals `condition` wherever `known` holds (Coudert and Madre's restrict)."""
        if condition <= TRUE or known <= TRUE or depth > DEEPEST:
            return condition
        if condition >> 1 == known >> 1:
            return int(condition == known)
        result = self._simplified.get((condition, known))
        if result is None:
            self._budget.spend(1)
            variable, (unset, set_) = self.top(condition), self.branches(known)
            if self.top(known) > variable:
                result = self.given(condition, self.either(unset, set_), depth + 1)
            else:
                if self.top(known) < variable:
                    unset = set_ = known
                low, high = self.branches(condition)
                low = self.given(low, unset, depth + 1) if unset else -1
                high = self.given(high, set_, depth + 1) if set_ else low
                result = self._node(variable, high if low < 0 else low, high)
            self._simplified[condition, known] = result
        return result

    def _node(self, variable: int, low: int, high: int) -> int:
        if low == high:
            return low
        sign = low & 1
        key = variable, low ^ sign, high ^ sign
        node = self._nodes.get(key)
        if node is None:
            node = self._nodes[key] = 2 * len(self._variables)
            self._variables.append(variable)
            self._lows.append(key[1])
            self._highs.append(key[2])
            births = self._births
            births.append(max(self._variable_births[variable], births[low >> 1], births[high >> 1]))
        return node | sign

    def _both(self, one: int, other: int, depth: int) -> int:
        if one > other:
            one, other = other, one
        if one <= TRUE:
            return other if one else FALSE
        first, second = one >> 1, other >> 1
        if first == second:
            return one if one == other else FALSE
        result = self._conjunctions.get((one, other))
        if result is None:
            if depth > DEEPEST:
                raise TooDeep(one, other)
            self._budget.spend(1)
            mine, theirs, low, high = self._variables[first], self._variables[second], one, one
            other_low = other_high = other
            if mine >= theirs:
                low, high = self._lows[first] ^ (one & 1), self._highs[first] ^ (one & 1)
            if theirs >= mine:
                other_low, other_high = self._lows[second] ^ (other & 1), self._highs[second] ^ (other & 1)
            low, high = self._both(low, other_low, depth + 1), self._both(high, other_high, depth + 1)
            result = self._conjunctions[one, other] = self._node(max(mine, theirs), low, high)
        return result
