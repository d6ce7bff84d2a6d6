"""The placement problem as one file that stock clingo or z3 solves.

It states the same model as a search, for all functions in one numbering, with a legend of the numbers. The objectives
become levels, and their prices are scaled to whole numbers: exactly if they fit, and else rounded.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from math import lcm

from declsched.analysis.flow import Flow
from declsched.analysis.ranges import Ranges
from declsched.checking import fast_forms
from declsched.checking.checker import check
from declsched.checking.vocabulary import Numbering
from declsched.engines import asp
from declsched.engines.backend import Deadline, Extra
from declsched.engines.clauses import Clauses, Rule
from declsched.engines.facts import Facts, quoted
from declsched.ir.model import Function, Number, Objective
from declsched.search.binding import RuleBinding, with_clauses
from declsched.search.goal import Goal
from declsched.search.model import PlacementModel, model_of
from declsched.search.objectives import UNUSED, Stage
from declsched.search.prices import Prices
from declsched.search.solve import solve
from declsched.search.spill import Spill
from declsched.search.unpin import unpin
from declsched.search.weights import WEIGHT_BUDGET
from declsched.support.errors import InputError


def standalone(functions: Sequence[Function], goal: Goal, for_z3: bool) -> str:
    if goal.rules.smt and (not for_z3 or len(functions) > 1):
        raise InputError(
            "rules in .smt2 files can only go into --to smt2, and for one function; choose it with --function"
        )
    facts, clauses, legend, models = Facts(), Clauses(), list[str](), list[PlacementModel]()
    for function in (as_searched(given, goal) for given in functions):
        model = _model(function, goal, first_block=len(legend))
        names = (item.name for items in (function.blocks, function.nodes) for item in items)
        legend += [
            f"{number} is {quoted(name)} of function {quoted(function.name)}"
            for number, name in enumerate(names, len(legend))
        ]
        if model is None:
            clauses.rules.append(Rule((), ()))
        else:
            models.append(model)
            model.state(facts, model.space.slots)
            for node, homes in enumerate(model.space.homes):
                facts.extend("stands", [(model.node(node), model.block(home)) for home in homes])
            facts.update(model.rule_facts)
            clauses.append(model.extra.clauses)
    header = ["Where each node goes. The order in a block, and the layout, are not part of it."]
    if any(function.regions for function in functions):
        header.append("The regions already stand where `solve` puts them.")
    header += _state_objectives(facts, models, goal)
    comments = "".join(f"{';' if for_z3 else '%'} {line}\n" for line in [*header, *legend])
    encodings = goal.work.encodings
    if not for_z3:
        return f"{comments}\n{asp.encoding_text(encodings)}\n{facts.text()}{clauses.text()}"
    from declsched.engines.smt.driver import fill_in

    body = fill_in(encodings, facts, Extra(clauses, goal.rules.commands())).text()
    key = "; chosen.N.B is true when node N stands in block B.\n"
    decided = "".join(
        f"(declare-const chosen.{node}.{block} Bool)\n(assert chosen.{node}.{block})\n"
        for node, block in dict.fromkeys(facts.tables.get("stands", ()))
    )
    return f"{comments}{key}{decided}{body}(check-sat)\n(get-objectives)\n"


def as_searched(function: Function, goal: Goal) -> Function:
    """For questions about its blocks. Regions go where the best schedule has them, and what may move loses its pin."""
    function.refuse_if_fixed()
    if function.regions:
        *_, (outcome,) = solve([function], goal)
        if outcome.result is None:
            raise InputError(
                f"the regions of function '{function.name}' have no place; `declsched solve` says why"
            )
        return outcome.result
    flow, is_tied = Flow(function), any(node.below is not None and node.effects for node in function.nodes)
    if (
        function.schedule is None
        or not (function.semantics or is_tied)
        or check([(function, flow)])[0].violations
    ):
        return function
    unpinned = unpin(function, flow, function.semantics)
    return function if unpinned is None else unpinned.function


def _model(function: Function, goal: Goal, first_block: int) -> PlacementModel | None:
    ranges = Ranges(function, flow := Flow(function))
    if ranges.nodes_that_close_cycles() or not ranges.is_feasible():
        return None
    rules = with_clauses(goal.rules, function, fast_forms.unencoded(function.dialect))
    binding = RuleBinding(rules, Numbering(function, flow, first_block)) if rules else None
    spared = () if goal.work.is_separable else ranges.free
    return model_of(Prices(ranges, goal), binding, Deadline(), spared, first_block=first_block)


def _state_objectives(facts: Facts, models: list[PlacementModel], goal: Goal) -> list[str]:
    """States their prices, and returns the lines that explain their levels."""
    lines = ["The objectives, most important first:"]
    if goal.rules.has_objectives:
        lines.append("  your own, at their level plus 1000, or last if that is -10 or below")
    for rank, name in enumerate(name for name in goal.ranked if goal.criteria[name].stage is Stage.PLACEMENT):
        if name != UNUSED or any(model.space.ranges.unbounded for model in models):
            factor = _state_prices(facts, models, name, level := -1 - rank)
            lines.append(
                f"  level {level}: {goal.spelt(name)}" + ("" if factor == 1 else f", times {factor}")
            )
    return lines


def _state_prices(facts: Facts, models: list[PlacementModel], name: str, level: int) -> Number:
    """Whole prices, times the factor that is returned: exactly if they fit, and else rounded."""
    prices: dict[tuple[int, int], Number] = {}
    for model in models:
        for node in range(len(model.space.homes)):
            for block in model.space.blocks(node):
                price = model.prices.of_slot[name](node, block)
                prices[model.node(node), model.block(block)] = model.prices.unscaled(name, price)
    spilling = [
        model for model in models if name == Objective.WORK and not model.prices.goal.work.is_separable
    ]
    live_costs = [
        (often, len(model.space.homes)) for model in spilling for often in model.space.ranges.frequency
    ]
    factor: Number = lcm(
        *(price.denominator for price in (*prices.values(), *(often for often, _ in live_costs)))
    )
    total = sum(prices.values()) + sum(often * values for often, values in live_costs)
    while total * factor > 2 * WEIGHT_BUDGET:
        factor = Fraction(10) ** (len(str(factor // 1)) - 2) if factor >= 10 else Fraction(factor) / 10
    facts.extend("price", [(*slot, level, round(price * factor)) for slot, price in prices.items() if price])
    for model in spilling:
        start = [tuple(model.space.blocks(node)[:1]) for node in range(len(model.space.homes))]
        facts.update(Spill(model, start, model.prices.liveness.pressure(start)).whole(level, factor))
    return factor
