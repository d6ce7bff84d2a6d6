"""Random modules, and a version of each that has gained attributes: many that are true, and often one that is not."""

from tests.kit.exact.module_runs import runs
from tests.kit.exact.modules import (
    CALLS,
    DECLARED,
    EXTERNAL,
    INTERNAL,
    OPTIONS,
    WEAK,
    WITH_RESULT,
    Claim,
    Function,
    Module,
    Statement,
)

# Some kinds of statement, and how the attributes begin that they bear on.
_THEMES = (
    (("load", "store", "step", "select", "copy", "fill"), ("memory", "read", "write")),
    (("keep", "fetch", "load", "store", "compare"), ("memory", "read", "write", "captures")),
    (("store", "fill", "fill", "load", "step", "throw", "invoke"), ("initializes",)),
    (("malloc", "malloc", "keep", "keep", "select"), ("noalias",)),
    (("malloc", "free", "store"), ("nofree", "memory")),
    (("volatile load", "volatile store", "volatile fill", "fence"), ("nosync", "memory", "captures", "init")),
    (("spin", "poll", "load"), ("willreturn", "mustprogress")),
    (("throw", "invoke", "ret"), ("nounwind", "noreturn")),
    (("call", "call either"), ("norecurse", "willreturn", "fastcc")),
    (("ret", "select", "step", "step inbounds", "load"), ("nonnull", "noundef", "returned", "captures")),
)
_GUARDS = ("always", "always", "always", "if c", "unless c", "if p")
_LINKAGES = (EXTERNAL, EXTERNAL, EXTERNAL, INTERNAL, INTERNAL, DECLARED, WEAK)
_NEVER_UNDEFINED = ("nonnull", "initializes", "captures", "fastcc")  # a source that broke one would still run


def _function(random, number, count, ops):
    guards = _GUARDS if random.random() < 0.6 else ("always",)
    pointers, body = ["%p", "%p", "%q", random.choice(("%p", "@g", "@fixed", "%local", "null"))], []
    for index in range(random.randint(0, 4)):
        op, later = random.choice(ops), range(number + 1, count)
        if op in CALLS and not later and random.random() < 0.5:
            continue
        args = random.choice(pointers[-2:] if random.random() < 0.5 else pointers), random.choice(pointers)
        guard = random.choice(_GUARDS[-3:] if op in ("ret", "throw") else guards)
        callee = random.choice(later if later and random.random() < 0.8 else range(count))
        body.append(Statement(f"%v{index}", op, args, guard, callee, random.choice(("%c", "%not", "false"))))
        if op in WITH_RESULT:
            pointers.append(body[-1].name)
    result = random.choice(
        (pointers[-1], pointers[-1], "%p", "null", "null", random.choice(("undef", "poison")))
    )
    body.append(Statement("%end", "ret", (result, result)))
    return Function(random.choice(_LINKAGES) if number else EXTERNAL, tuple(body))


def _places(functions):
    """For each place where an attribute can stand, those that can."""
    for number, function in enumerate(functions):
        for (holder, _), texts in OPTIONS.items():
            yield [Claim(number, holder, text) for text in texts]
        for statement in function.body if function.linkage != DECLARED else ():
            if statement.op in CALLS:
                yield [Claim(number, statement.name, "nonnull")]


def random_modules(random):
    count, (ops, subjects) = random.choice((1, 2, 2, 3)), random.choice(_THEMES)
    functions = tuple(_function(random, number, count, (*ops, "call", "call")) for number in range(count))
    false = frozenset().union(*(run.broken for run in runs(functions)))
    places, beginning = list(_places(functions)), random.choice(subjects)
    # One attribute is the subject. Each function gains it where it is true, and some do where it is not.
    subject = random.choice(
        [claim.text for options in places for claim in options if claim.text.startswith(beginning)]
    )
    careless = random.choice(((), (0,), (random.randrange(count),), range(count)))
    old_rate, olds, news = random.choice((0, 0.3, 0.9)), set(), set()
    for options in places:
        number = options[0].function
        is_hidden = functions[number].linkage == DECLARED
        old = new = _earlier_claim(random, options, false, 0.8 if is_hidden else old_rate)
        for claim in options:
            if claim.text == subject and (number in careless or claim not in false) and not is_hidden:
                old, new = (None if old == claim else old), claim
        olds.add(old)
        news.add(new)
    return Module(functions, frozenset(olds - {None})), Module(functions, frozenset(news - {None}))


def _earlier_claim(random, options, false, rate):
    """None, or one of the options. That is seldom a false one, which makes some runs undefined."""
    if random.random() < 0.02 and not options[0].text.startswith(_NEVER_UNDEFINED):
        return random.choice(options)
    true = [claim for claim in options if claim not in false and claim.text != "fastcc"]
    return random.choice(true) if true and random.random() < rate else None


def smaller_modules(source, target):
    """Each pair that lacks one attribute, or one statement whose result nothing uses."""
    for claim in sorted(source.claims | target.claims):
        yield tuple(module._replace(claims=module.claims - {claim}) for module in (source, target))
    for number, function in enumerate(source.functions):
        used = {arg for statement in function.body for arg in statement.args}
        for statement in function.body[:-1]:
            if statement.name not in used:
                functions = list(source.functions)
                body = tuple(other for other in function.body if other is not statement)
                functions[number] = function._replace(body=body)
                yield tuple(module._replace(functions=tuple(functions)) for module in (source, target))
