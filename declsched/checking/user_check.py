"""Gives a user's rules their vocabulary, and asks them about a schedule."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import clingo

from declsched.analysis.flow import Flow
from declsched.checking.user_rules import UserRules
from declsched.checking.vocabulary import Numbering, state_names
from declsched.engines import asp
from declsched.engines.backend import Deadline
from declsched.engines.facts import Facts
from declsched.ir.model import Function, Ref, Violation

_LARGEST_COST = 2**20


def vocabulary(numbering: Numbering, rules: UserRules) -> Facts:
    """All but at/2."""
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
    for above in tree.preorder if rules.mentions("dominates") else ():
        facts.extend(
            "dominates",
            [(blocks + above, blocks + b) for b in tree.preorder[tree.first[above] : tree.last[above] + 1]],
        )
    return facts


def user_violations(
    rules: UserRules, function: Function, homes: Sequence[int | None] | None, flow: Flow
) -> list[Violation]:
    """Of the nodes in `homes`, or for None where the function's own schedule has them."""
    if not rules:
        return []
    numbering = Numbering(function, flow)
    facts = vocabulary(numbering, rules)
    placed = enumerate(homes or (), numbering.first_node)
    facts.extend(
        "at",
        facts.tables["given"]
        if homes is None
        else [(node, home) for node, home in placed if home is not None],
    )
    return [
        *(_by_clingo(rules, facts, numbering) if rules.asp else ()),
        *(_by_z3(rules, facts, numbering) if rules.smt else ()),
    ]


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


def _by_clingo(rules: UserRules, facts: Facts, numbering: Numbering) -> Iterator[Violation]:
    # The rules may make choices of their own. They are broken only if every choice breaks them.
    fewest = "#minimize { 1@1000000, Name, Witness : violation(Name, Witness) }.\n#show violation/2.\n#show message/2.\n"
    symbols = asp.Clingo(Deadline()).best_symbols(rules.program() + fewest, facts)
    atoms = sorted(symbols[0] if symbols else [])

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
        yield _violation(
            str(plain(name)),
            list(map(plain, witness.arguments if is_compound else [witness])),
            templates.get(name),
            numbering,
        )


def _by_z3(rules: UserRules, facts: Facts, numbering: Numbering) -> Iterator[Violation]:
    from declsched.engines.smt.driver import best_model, template
    from declsched.engines.smt.reader import read
    from declsched.engines.smt.template import Ground, Open, Template

    commands = [
        *template("encodings/smt/vocabulary.smt2"),
        *read("(declare-fact at (Node Block))"),
        *rules.commands(),
    ]
    ground = Template(commands, facts).ground
    held = Ground(ground.sorts)
    for statement in (each for each in rules.smt if each.rule is not None):
        instances = [each for each in ground.hard if each[0] is statement.text]
        for _, scope, _ in (each for each in instances if each[2] is False):
            yield _violation(statement.rule or "", list(scope.values()), None, numbering)
        # What has unknowns of its own is broken if it leaves them no values, given the commands before it.
        undecided = [each for each in instances if isinstance(each[2], Open)]
        if undecided and best_model(Ground(ground.sorts, held.hard + undecided), Deadline()) is None:
            yield _violation(statement.rule or "", [], None, numbering)
        else:
            held.hard += undecided
