"""What the declsched on the path offers its users, a promise to a line.

At a release, `python -m tests.kit.interface >> tests/stored/interface.txt` and `sort -u` add what is new.
"""

import inspect
import json
import re
import tempfile
from pathlib import Path

import declsched
from tests.kit.command import declsched as run

EXAMPLES = Path(__file__).parents[2] / "examples"
STORED = Path(__file__).parents[1] / "stored"


def _arguments(name, function):
    yield name
    parameters = inspect.signature(function).parameters.values()
    for position, each in enumerate(parameter for parameter in parameters if parameter.name[0] != "_"):
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{name} takes {each.name} at position {position}"
        default = "" if each.default is each.empty else f" = {json.dumps(each.default)}"
        yield f"{name} takes {each.name}{default}"
    needed = [each.name for each in parameters if each.default is each.empty and "VAR" not in each.kind.name]
    yield f"{name} needs only ({', '.join(needed)})"


def _members(name, value, promised):
    for member in promised.split():
        found = getattr(value, member)
        yield from _arguments(f"{name}.{member}", found) if inspect.ismethod(found) else [f"{name}.{member}"]


def python_names():
    for name in declsched.__all__:
        value = getattr(declsched, name)
        yield from _arguments(name, value) if inspect.isfunction(value) else [name]
        if inspect.isclass(value) and issubclass(value, Exception):
            yield from (f"{name} is a {base.__name__}" for base in value.__mro__[1:-2])
    result = declsched.repair(EXAMPLES / "split-header.spvasm", time_limit=None)
    cost = declsched.solve(EXAMPLES / "checksum.ll").functions[0].cost["work"]
    places = declsched.where(EXAMPLES / "dot-product.sched", node="scale")
    yield from _arguments("Problem()", declsched.Problem)
    yield from _members(
        "Problem", declsched.Problem(), "add_block set_successors add_region add_node to_json"
    )
    yield from _members(
        "Program", declsched.load(EXAMPLES / "power.mim"), "format function_names to_bytes write"
    )
    yield from _members("Result", result, "ok functions to_bytes write")
    yield from _members("function", result.functions[0], "name status violations warnings edits advice cost")
    yield from _members("remark", result.functions[0].edits[0], "name message line notes")
    yield from _members("cost", cost, "before after bound")
    yield from _members("Places", places, "legal illegal early late best why_not")
    compared = declsched.compare(EXAMPLES / "queue.spvasm", EXAMPLES / "queue.code-sink.spvasm").functions[0]
    yield from _members("function", compared, "verdict")
    yield from _members("remark", compared.violations[0], "source")
    yield from _members("source", compared.violations[0].source, "file line column")
    yield from _members("InputError", declsched.InputError("why"), "cause path line column")


def options():
    for command in re.findall(r"^  (\w+)  ", run("--help").text.partition("Commands:")[2], re.MULTILINE):
        listed = run(command, "--help").text.partition("Options:")[2]
        for names, value in re.findall(r"^  ((?:-[-\w]+(?:, )?)+)( \S+)?", listed, re.MULTILINE):
            choices = re.findall(r"\w+", value) if "|" in value else []
            for name in names.split(", "):
                yield f"declsched {command} {name}{' VALUE' * bool(value)}"
                yield from (f"declsched {command} {name} {choice}" for choice in choices)


def _fields(path, value):
    for each in value if isinstance(value, list) else ():
        yield from _fields(f"{path}[]", each)
    for key, each in value.items() if isinstance(value, dict) else ():
        yield f"{path}.{key}"
        yield from _fields(f"{path}.{key}", each)


def reports():
    for command, name, *more in (
        ("verify", "split-header.spvasm"),
        ("solve", "checksum.ll"),
        ("repair", "split-header.spvasm", "--time-limit", 600),
        ("where", "dot-product.sched", "--node", "scale"),
    ):
        ran = run(command, EXAMPLES / name, "--json", *more)
        yield f"{command} of {name} exits with {ran.status:d}"
        yield from _fields(f"{command} report", json.loads(ran.output))
    yield from (f"rule {name}" for name in re.findall(r"^([-a-z0-9]+)  ", run("rules").text, re.MULTILINE))


def comparisons():
    for label, *arguments in (
        ("a right pass", EXAMPLES / "brighten.ll", EXAMPLES / "brighten.licm.ll"),
        ("a wrong pass", EXAMPLES / "queue.spvasm", EXAMPLES / "queue.code-sink.spvasm"),
        ("a log", "--log", STORED / "logs/instsimplify.log"),
    ):
        ran = run("compare", *arguments, "--json")
        yield f"compare of {label} exits with {ran.status:d}"
        yield from (f"compare of {label} says {function['verdict']}" for function in ran.functions)
        yield from _fields(f"compare of {label} report", json.loads(ran.output))


def rewrites():
    for command, name, *options in (
        ("solve", "brighten.ll", "--unpin"),
        ("solve", "brighten.ll", "--unpin", "--clone"),
        ("repair", "split-header.spvasm", "--restructure", "--time-limit", "600"),
    ):
        ran = run(command, EXAMPLES / name, "--json", *options)
        label = " ".join([command, *options])
        yield f"{label} of {name} exits with {ran.status:d}"
        yield from _fields(f"{label} report", json.loads(ran.output))


def hunts():
    tool = "sed 's/ = add / = sub /' {in}"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "found")
        ran = run("hunt", "--format", "llvm", "--programs", 2, "-j1", "--json", "--run", tool, "-o", folder)
        yield f"hunt with a finding exits with {ran.status:d}"
        yield from _fields("hunt report", json.loads(ran.output))
        yield from (f"a hunt's folder holds {path.name}" for path in folder.rglob("*.*"))
        small = Path(name, "small.ll")
        ran = run("reduce", next(folder.rglob("input.ll")), "--run", tool, "-o", small)
        yield f"reduce exits with {ran.status:d} and writes {declsched.load(small).format}"


def stored_files():
    """The answers on the problems and rules that a user of the first release might have kept."""
    rules = STORED / "rules-1"
    for path in sorted((STORED / "problems-1").iterdir()):
        for function in declsched.solve(path, objectives=["work", "fallthrough"]).functions:
            costs = {name: round(float(cost.after), 6) for name, cost in function.cost.items()}
            yield f"{path.name}: {function.name} is {function.status} at {costs}, {len(function.warnings)} warnings"
    program = declsched.load(STORED / "problems-1/every-key.sched", function="scheduled")
    (checked,) = declsched.verify(program, rules=[rules / "every-predicate.lp"]).functions
    yield from (f"every-predicate.lp: {each.message}" for each in checked.violations)
    for name, solver in (("constraint-and-objective.lp", "clingo"), ("every-form.smt2", "z3")):
        (solved,) = declsched.solve(program, rules=[rules / name], solver=solver).functions
        yield f"{name}: {solved.status} at work {float(solved.cost['work'].after):g}"


def promises():
    parts = (python_names, options, reports, comparisons, rewrites, hunts, stored_files)
    return {line for part in parts for line in part()}


if __name__ == "__main__":
    print(*sorted(promises()), sep="\n")
