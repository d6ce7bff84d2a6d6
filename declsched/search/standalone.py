"""The placement problem as one file that stock clingo or z3 solves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from declsched.analysis.flow import Flow
from declsched.engines import asp
from declsched.engines.facts import Facts, quoted
from declsched.ir.model import DEFAULT_OBJECTIVES, Function, Number, Objective
from declsched.search.anywhere import Anywhere, whole_prices
from declsched.support.errors import InputError

_OBJECTIVES = [each for each in DEFAULT_OBJECTIVES if each is not Objective.FALLTHROUGH]


def standalone(functions: Sequence[Function], for_z3: bool) -> str:
    facts, start, legend, is_feasible = Facts(), 0, [], True
    prices: dict[int, dict[tuple[int, int], Number]] = defaultdict(dict)
    for function in functions:
        if function.regions:
            raise InputError(
                f"function '{function.name}' has regions, which one such file cannot place; solve it first"
            )
        space = Anywhere(function, Flow(function), start)
        space.settle_unused()
        is_feasible &= all(space.blocks)
        if is_feasible:
            facts.update(space.facts())
            for level, priced in space.prices(_OBJECTIVES, settles_unused=False).items():
                prices[level] |= priced
        names = [*(block.name for block in function.blocks), *(node.name for node in function.nodes)]
        legend += [
            f"{number} is {quoted(name)} of function {quoted(function.name)}"
            for number, name in enumerate(names, start)
        ]
        start += len(names)
    header = [
        "Where each node goes. The order in a block, and the layout, are not part of it.",
        "The objectives, most important first:",
    ]
    for objective, (level, priced) in zip(_OBJECTIVES, prices.items(), strict=False):
        factor, rows = whole_prices(priced)
        header.append(f"  level {level}: {objective}" + f", times {factor}" * (factor != 1))
        facts.extend("price", [(node, block, level, weight) for node, block, weight in rows])
    comments = "".join(f"{';' if for_z3 else '%'} {line}\n" for line in [*header, *legend])
    if not for_z3:
        return f"{comments}\n{asp.encoding_text(['anywhere'])}\n{facts.text()}{':- .' * (not is_feasible)}\n"
    from declsched.engines.smt.driver import fill_in

    body = fill_in(["anywhere"], facts).text() + "(assert false)\n" * (not is_feasible)
    return f"{comments}; chosen.N.B is true when node N stands in block B.\n{body}(check-sat)\n(get-objectives)\n"
