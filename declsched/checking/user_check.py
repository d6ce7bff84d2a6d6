"""Gives a user's rules their vocabulary, and asks them about a schedule."""

from __future__ import annotations

import re
from itertools import combinations, groupby
from operator import itemgetter
from typing import NamedTuple

import clingo

from declsched.analysis.flow import Flow
from declsched.checking.sight import sight_of
from declsched.checking.user_rules import UserRules
from declsched.checking.vocabulary import Numbering, state_names
from declsched.engines import asp
from declsched.engines.backend import Deadline
from declsched.engines.facts import Facts
from declsched.ir.model import Function, Ref, Violation

_LARGEST_COST = 2**20
_LARGEST_FREQUENCY = 10**9  # in thousandths
_OF_VIOLATIONS = 2**30  # the level at which they are counted
_BEFORE = """
may_stand(Node, Block) :- at(Node, Block).
before(One, Other) :- compared(One, Other), _stands(One, Block, Index), _stands(Other, Block, Later), Index < Later.
"""


def vocabulary(numbering: Numbering, rules: UserRules) -> Facts:
    """All but at/2 and before/2."""
    facts, function, flow = Facts(), numbering.function, numbering.flow
    blocks, base, tree = numbering.first_block, numbering.first_node, flow.dominators
    nodes = list(enumerate(function.nodes, base))
    state_names(facts, numbering)
    facts.add("entry", blocks)
    facts.extend("node", [(number,) for number, _ in nodes])
    facts.extend("block", [(number,) for number in range(blocks, base)])
    facts.extend(
        "branch",
        [(number, blocks + succ) for number, succs in enumerate(flow.succs, blocks) for succ in succs],
    )
    facts.extend("cost", [(number, min(round(node.cost), _LARGEST_COST)) for number, node in nodes])
    facts.extend("uses", [(number, base + value) for number, node in nodes for value in node.inputs])
    facts.extend("after", [(number, base + earlier) for number, node in nodes for earlier in node.after])
    facts.extend("pinned", [(number, blocks + node.pin) for number, node in nodes if node.pin is not None])
    facts.extend(
        "effect",
        [(number, effect) for number, node in nodes if node.below is not None for effect in node.effects],
    )
    order = function.schedule.order if function.schedule else []
    facts.extend(
        "given", [(base + node, number) for number, listed in enumerate(order, blocks) for node in listed]
    )
    depths = (0 if loop < 0 else flow.loops.forest.depth[loop] + 1 for loop in flow.loops.innermost)
    facts.extend("loop_depth", enumerate(depths, blocks))
    taken = ((number, *pair) for number, node in nodes for pair in node.incoming)
    facts.extend(
        "phi_input", [(phi, blocks + b, base + value) for phi, b, value in taken if isinstance(value, int)]
    )
    if rules.mentions("frequency"):
        thousandths = (min(round(often * 1000), _LARGEST_FREQUENCY) for often in flow.frequency)
        facts.extend("frequency", enumerate(thousandths, blocks))
    for above in tree.preorder if rules.mentions("dominates") else ():
        facts.extend(
            "dominates",
            [(blocks + above, blocks + b) for b in tree.preorder[tree.first[above] : tree.last[above] + 1]],
        )
    return facts


class Judgement(NamedTuple):
    violations: list[Violation]
    costs: dict[int, int]  # of the user's objectives, by level


def user_violations(rules: UserRules, function: Function, flow: Flow) -> list[Violation]:
    return judgement(rules, function, flow).violations


def judgement(
    rules: UserRules, function: Function, flow: Flow, order: list[list[int]] | None = None
) -> Judgement:
    """Of `order`, which lists each block's nodes, or else of the function's own schedule."""
    found = Judgement([], {int(level): 0 for _, level in rules.objectives() if re.fullmatch(r"-?\d+", level)})
    if not (rules.asp or rules.smt):
        return found
    numbering = Numbering(function, flow)
    facts, base = vocabulary(numbering, rules), numbering.first_node
    order = order if order is not None else function.schedule.order if function.schedule else []
    standing = [
        (base + node, block, at) for block, nodes in enumerate(order) for at, node in enumerate(nodes)
    ]
    facts.extend("at", [row[:2] for row in standing])
    facts.extend("_stands", standing if rules.mentions("before") else ())
    for solver, is_wanted in ((_by_clingo, rules.asp), (_by_z3, rules.smt)):
        violations, costs = solver(rules, facts, numbering) if is_wanted else ([], {})
        found.violations.extend(violations)
        found.costs.update({level: found.costs.get(level, 0) + cost for level, cost in costs.items()})
    return found


def _violation(rule: str, parts: list[int | str], template: str | None, numbering: Numbering) -> Violation:
    """A number that could be a node or a block is taken for one, as a witness mostly is."""
    refs = [
        numbering.ref(part) if isinstance(part, int) and 0 <= part < numbering.end else None for part in parts
    ]
    words = [
        numbering.function.spell(ref) if ref else str(part) for part, ref in zip(parts, refs, strict=True)
    ]
    text = re.sub(r"\{(\d)\}", lambda found: "".join(words[int(found[1]) :][:1]), template or "")
    witness = tuple(filter(None, refs))
    message = text or f"the rule {rule} is broken" + f" by {', '.join(words)}" * bool(words)
    return Violation(rule, message, next(iter(witness), Ref("function", 0)), witness=witness, kind="user")


def _by_clingo(rules: UserRules, facts: Facts, numbering: Numbering) -> Judgement:
    # The rules may make choices of their own. They are broken only if every choice breaks them.
    program = rules.program()
    program += sight_of(program).compared + _BEFORE if rules.mentions("before") else ""
    program += f"#minimize {{ 1@{_OF_VIOLATIONS}, Name, Witness : violation(Name, Witness) }}.\n"
    program += "#show violation/2.\n#show message/2.\n"
    symbols = asp.Clingo(Deadline()).best_symbols(program, facts.read_by(program))
    atoms, costs = (sorted(symbols[0]), symbols[1].costs) if symbols else ([], {})
    found = Judgement([], {level: cost for level, cost in costs.items() if level != _OF_VIOLATIONS})

    def plain(term: clingo.Symbol) -> int | str:
        return (
            term.number
            if term.type == clingo.SymbolType.Number
            else term.string
            if term.type == clingo.SymbolType.String
            else str(term)
        )

    templates = {atom.arguments[0]: str(plain(atom.arguments[1])) for atom in atoms if atom.name == "message"}
    for name, witness in (atom.arguments for atom in atoms if atom.name == "violation"):
        is_compound = witness.type == clingo.SymbolType.Function and (witness.arguments or not witness.name)
        parts = list(map(plain, witness.arguments if is_compound else [witness]))
        found.violations.append(_violation(str(plain(name)), parts, templates.get(name), numbering))
    return found


def _by_z3(rules: UserRules, facts: Facts, numbering: Numbering) -> Judgement:
    from declsched.engines.s_expressions import read
    from declsched.engines.smt.driver import best_model, costs_in, template
    from declsched.engines.smt.template import Ground, Open, Template

    commands = [
        *template("encodings/smt/vocabulary.smt2"),
        *read("(declare-fact at (Node Block)) (declare-fact before (Node Node))"),
        *rules.commands(),
    ]
    for _, rows in groupby(facts.tables["_stands"], itemgetter(1)):
        facts.extend("before", combinations([row[0] for row in rows], 2))
    ground = Template(commands, facts).ground
    held, violations = Ground(ground.sorts, soft=ground.soft), []
    for statement in (each for each in rules.smt if each.rule is not None):
        instances = [each for each in ground.hard if each[0] is statement.text]
        for _, scope, _ in (each for each in instances if each[2] is False):
            violations.append(_violation(statement.rule or "", list(scope.values()), None, numbering))
        # What has unknowns of its own is broken if it leaves them no values, given the commands before it.
        undecided = [each for each in instances if isinstance(each[2], Open)]
        if undecided and best_model(Ground(ground.sorts, held.hard + undecided), Deadline()) is None:
            violations.append(_violation(statement.rule or "", [], None, numbering))
        else:
            held.hard += undecided
    return Judgement(
        violations, costs_in(held, best_model(held, Deadline())) if any(held.soft.values()) else {}
    )
