"""Random pairs of functions: one from the generator, and what a few rewrites make of it."""

from contextlib import suppress

from tests.kit.exact import rewrites
from tests.kit.exact.generator import generate

_SHADER_SHARE = 0.1
# With how often each is tried.
_ANYWHERE = {
    rewrites.move: 12,
    rewrites.copy_to_user: 3,
    rewrites.delete: 3,
    rewrites.merge_with_lookalike: 10,
    rewrites.forward_operand: 3,
    rewrites.replace_operand: 1,
    rewrites.commute: 1,
    rewrites.mask_operand: 2,
    rewrites.recompute: 5,
    rewrites.invert_branch: 1,
    rewrites.phi_to_select: 3,
}
_IN_SHADERS = _ANYWHERE | {rewrites.mask_contribution: 10}
_IN_LLVM = _ANYWHERE | {
    rewrites.settle_undef: 4,
    rewrites.toggle_flag: 4,
    rewrites.freeze_operand: 1,
    rewrites.add_claim: 0.5,
    rewrites.write_back: 3,
    rewrites.promote: 5,
    rewrites.remove_local: 12,
    rewrites.fold_branch: 4,
    rewrites.split_edge: 0.3,
    rewrites.add_test: 1,
    rewrites.select_to_branch: 2,
}


def rewritten(random, program):
    """After one rewrite, or None if this one does not fit."""
    weights = _IN_SHADERS if program.is_shader else _IN_LLVM
    (rewrite,), result = random.choices(list(weights), weights.values()), program.copy()
    with suppress(rewrites.Inapplicable):
        rewrite(random, result)
        if result.blocks != program.blocks and result.is_valid():
            return result
    return None


def random_pair(random):
    """A source and a target. Some go backwards, which undoes each kind of rewrite."""
    source = target = generate(random, is_shader=random.random() < _SHADER_SHARE)
    for _ in range(random.choice((1, 1, 1, 2, 2, 3))):
        result = None
        while result is None:
            result = rewritten(random, target)
        target = result
    return (target, source) if random.random() < 0.2 else (source, target)
