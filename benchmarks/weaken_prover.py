"""Takes out each refusal and side condition of the prover in turn, and sees a test fail.

They are found in the source. A refusal is a `raise` of Unrelated. A side condition stands in the test of a refusal, or
in a function whose docstring states a lemma, where it is one of these:

- an operand of `or` in a test that leads straight to a no, which is taken to be false;
- an operand of `and` in a test that leads to a yes, or in a Boolean result, which is taken to be true;
- an operand of `&` in an answer, which is taken to hold on every path.

Left out are lines that end in `# shortcut`, and tests that only tell which lemma applies: those of a term's `op`, of a
Python class, of None, and of an answer that is no already.

The prover is imported once, with a switch round each of them. A first run of the pairs of
tests/comparison/test_side_conditions.py shows where each makes a difference, and only those pairs are run again.
"""

import ast
import multiprocessing
import signal
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import figure

MODULES = (
    "declsched.comparison.prover.",
    "declsched.comparison.graph",
    "declsched.comparison.scalars",
    "declsched.analysis.alias",
    "declsched.formats.llvm.inference",
)
REFUSALS = ("Unrelated", "OpenGoal", "WrongGuess")
NOES = ("FALSE", "False", "None", "()", "_ESCAPE")
LONGEST_PROOF = 2  # seconds, after which a weakened prover is taken to hang


class Site(NamedTuple):
    file: str
    line: int
    kind: str
    code: str


class Switches:
    def __init__(self):
        self.sites, self.off, self.pair = [], None, None
        self.matters_to = defaultdict(dict)  # by the site: the pairs in which it was not neutral, in order

    def __call__(self, site, value, neutral):
        if site == self.off:
            return neutral
        is_neutral = bool(value) == neutral if isinstance(neutral, bool) else value is neutral
        if self.off is None and not is_neutral:
            self.matters_to[site][self.pair] = None
        return value


class Rewriter(ast.NodeTransformer):
    def __init__(self, switches, file, text):
        self._switches, self._file, self._lines = switches, file, text.splitlines()
        self._in_lemma, self._result = False, ""

    def visit_FunctionDef(self, node):
        outer = self._in_lemma, self._result
        self._in_lemma = self._in_lemma or "Lemma:" in (ast.get_docstring(node) or "")
        self._result = ast.unparse(node.returns) if node.returns else ""
        self.generic_visit(node)
        self._in_lemma, self._result = outer
        return node

    def visit_Raise(self, node):
        if not _is_refusal(node):
            return node
        switch = self._switched(ast.Constant(True), node, "False", "refusal")
        return ast.copy_location(ast.If(switch, [node], []), node)

    def visit_If(self, node):
        first = node.body[0]
        is_shortcut = any("# shortcut" in line for line in self._lines[node.lineno - 1 : first.lineno - 1])
        guards_refusal = isinstance(first, ast.Raise) and _is_refusal(first)
        if guards_refusal and _is_chain(node.test, ast.Or):
            node.test = self._operands(node.test, ast.Or, "False")
        elif self._in_lemma and not is_shortcut and not guards_refusal:
            if _is_no(first):
                node.test = self._operands(node.test, ast.Or, "False")
            elif _is_yes(first) or _is_chain(node.test, ast.And) or _asks_for_a_proof(node.test):
                node.test = self._operands(node.test, ast.And, "True")
        return self.generic_visit(node)

    def visit_Return(self, node):
        if self._in_lemma and node.value and not isinstance(node.value, ast.Constant):
            is_boolean = self._result == "bool"
            node.value = (
                self._operands(node.value, ast.And, "True") if is_boolean else self._answer(node.value)
            )
        return node

    def visit_Yield(self, node):
        if self._in_lemma:
            node.value = self._answer(node.value)
        return node

    def visit_AugAssign(self, node):
        if self._in_lemma and isinstance(node.op, ast.BitAnd) and "care" not in ast.unparse(node.target):
            node.value = self._switched(node.value, node.value, "TRUE")
        elif self._in_lemma and isinstance(node.op, ast.BitOr):
            node.value = self._answer(node.value)
        return node

    def _answer(self, node):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd):
            node.left = self._switched(node.left, node.left, "TRUE")
            node.right = self._switched(node.right, node.right, "TRUE")
        elif isinstance(node, ast.IfExp) and ast.unparse(node.orelse) in NOES:
            node.test = self._operands(node.test, ast.And, "True")
        elif isinstance(node, ast.Call):
            node.args = [self._answer(arg) if "care" not in ast.unparse(arg) else arg for arg in node.args]
        return node

    def _operands(self, test, operator, neutral):
        if _is_chain(test, operator):
            test.values = [self._operands(value, operator, neutral) for value in test.values]
            return test
        return test if _only_tells_the_case(test) else self._switched(test, test, neutral)

    def _switched(self, value, origin, neutral, kind="side condition"):
        sites = self._switches.sites
        sites.append(Site(self._file, origin.lineno, kind, ast.unparse(origin)))
        neutral = "sys.modules['declsched.comparison.prover.bdd'].TRUE" if neutral == "TRUE" else neutral
        call = ast.parse(f"_switch({len(sites) - 1}, VALUE, {neutral})", mode="eval").body
        call.args[1] = value
        return call


def _is_chain(node, operator):
    return isinstance(node, ast.BoolOp) and isinstance(node.op, operator)


def _is_refusal(node):
    return node.exc is None or (isinstance(node.exc, ast.Call) and ast.unparse(node.exc.func) in REFUSALS)


def _is_no(statement):
    if isinstance(statement, ast.Return):
        return statement.value is not None and ast.unparse(statement.value) in NOES
    return isinstance(statement, ast.Continue)


def _is_yes(statement):
    return isinstance(statement, ast.Return) and ast.unparse(statement.value or statement) in ("TRUE", "True")


def _asks_for_a_proof(test):
    return isinstance(test, ast.Call) and ast.unparse(test.func).endswith(
        (".implies", ".holds", ".same_memory")
    )


def _only_tells_the_case(test):
    if isinstance(test, ast.BoolOp):
        return all(map(_only_tells_the_case, test.values))
    if isinstance(test, ast.UnaryOp):
        return _only_tells_the_case(test.operand)
    if isinstance(test, ast.Call):
        return ast.unparse(test.func) == "isinstance"
    if not isinstance(test, ast.Compare):
        return False
    left, right = ast.unparse(test.left), ast.unparse(test.comparators[0])
    is_of_op = left == "op" or left.endswith(".op")
    return right in ("None", "FALSE") or (is_of_op and not right.endswith(".op"))


def install(switches):
    class Loader(SourceFileLoader):
        def exec_module(self, module):
            text = Path(self.path).read_text()
            tree = Rewriter(switches, Path(self.path).name, text).visit(ast.parse(text))
            module.__dict__.update(_switch=switches, sys=sys)
            exec(compile(ast.fix_missing_locations(tree), self.path, "exec"), module.__dict__)

    class Finder(PathFinder):
        @classmethod
        def find_spec(cls, name, path=None, target=None):
            spec = super().find_spec(name, path, target) if name.startswith(MODULES) else None
            if spec:
                spec.loader = Loader(name, spec.origin)
            return spec

    sys.meta_path.insert(0, Finder)


def failure(check, pair):
    """How the test of a pair fails, or None."""
    signal.setitimer(signal.ITIMER_VIRTUAL, LONGEST_PROOF)
    try:
        return check(pair)
    except Exception:
        return "a crash or a hang"
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def stop(*_):
    raise TimeoutError


def _outcome(pairs, check):
    """A false proof says more than any other failure."""
    outcome = "MISSED" if pairs else "MISSED, as no pair reaches it"
    for pair in pairs:
        outcome = failure(check, pair) or outcome
        if outcome == "a false proof":
            break
    return outcome


def _weaken(job):
    """Each site that was taken out, with how the tests failed. The prover must not have been imported yet."""
    switches = Switches()
    install(switches)
    signal.signal(signal.SIGVTALRM, stop)
    from tests.comparison.test_side_conditions import PAIRS, fault_in  # with the switches in place

    for switches.pair in PAIRS:
        assert fault_in(switches.pair) is None, f"the test of '{switches.pair}' fails as it is"
    files = job.cases(site.file for site in switches.sites)
    numbers = [number for number, site in enumerate(switches.sites) if site.file in files]
    outcomes = []
    for switches.off in numbers[: job.size]:
        outcomes.append((switches.sites[switches.off], _outcome(switches.matters_to[switches.off], fault_in)))
    return outcomes


def weaken_prover(job):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
        outcomes = fresh_process.submit(_weaken, job).result()
    counts = defaultdict(Counter)
    for site, outcome in outcomes:
        is_missed = outcome.startswith("MISSED")
        counts[site.kind].update(sites=1, false=int(outcome == "a false proof"), missed=int(is_missed))
        if is_missed or job.only:
            print(f"{site.file}:{site.line}: {outcome}: {site.code[:100]}")
    for kind, count in counts.items():
        name = f"{kind.capitalize()}s"
        figure(name, count["sites"], column="Taken out")
        figure(name, count["false"], column="A test sees a false proof")
        figure(name, count["missed"], column="No test fails", at_most=0)
