"""The instructions that SPIR-V ties to one place: the module's top, the entry block, or the end of a block."""

from __future__ import annotations

from collections.abc import Sequence

from declsched.formats.spirv import grammar
from declsched.formats.spirv.instruction import EXTENDED, VARIABLES, Instruction
from declsched.formats.spirv.markers import debug_name
from declsched.formats.spirv.module import SpirvModule
from declsched.ir.model import Function, Ref, Role

LOOP_CONTROL = "OpLoopControlINTEL"
# How their opcodes begin.
_DECLARING = tuple(
    f"Op{name}"
    for name in "Type Constant SpecConstant Decorat MemberDecorate Source ExecutionMode AliasDomainDecl AliasScope".split()
)
_MODULE_LEVEL = frozenset(
    [
        *(op for op in grammar.OPCODES if op.startswith(_DECLARING)),
        *"""OpCapability OpConditionalCapabilityINTEL OpExtension OpConditionalExtensionINTEL OpExtInstImport
        OpMemoryModel OpEntryPoint OpConditionalEntryPointINTEL OpString OpName OpMemberName OpModuleProcessed
        OpGroupDecorate OpGroupMemberDecorate OpSamplerImageAddressingModeNV OpAsmTargetINTEL OpAsmINTEL
        OpGraphConstantARM""".split(),
    ]
)
_ANYWHERE = frozenset([*VARIABLES, *EXTENDED, "OpLine", "OpNoLine", "OpUndef", "OpPoisonKHR"])
_LOCAL_DEBUG = (
    *("DebugScope", "DebugNoScope", "DebugDeclare", "DebugValue"),
    *("DebugLine", "DebugNoLine", "DebugFunctionDefinition"),
)
_TIED = _MODULE_LEVEL.union(VARIABLES, EXTENDED, [LOOP_CONTROL, "OpFunctionParameter"])


def refuse_stray_code(module: SpirvModule) -> None:
    """An instruction outside every function has no block that a rule could speak of."""
    if module.globals["OpGraphARM"]:  # a graph has a body of its own kind
        return
    others = module.globals.keys() - _MODULE_LEVEL - _ANYWHERE
    for stray in module.declarations(*others):
        if not stray.op.endswith(("ContinuedINTEL", "ARM")):
            raise module.carrier.error(f"{stray.op} stands outside any function", stray)


def may_precede_first_label(module: SpirvModule, instruction: Instruction) -> bool:
    if instruction.op in ("OpFunctionParameter", "OpLine", "OpNoLine"):
        return True
    return debug_name(module, instruction) in _LOCAL_DEBUG


def state_placement(module: SpirvModule, function: Function, instructions: Sequence[Instruction]) -> None:
    nodes = function.nodes
    for index, instruction in enumerate(instructions):
        if instruction.op not in _TIED:
            continue
        if instruction.op == "OpFunctionParameter":
            raise module.carrier.error(
                "OpFunctionParameter stands after the function's first OpLabel", instruction
            )
        if predicate := _predicate(module, instruction):
            function.facts.setdefault(predicate, []).append((Ref("node", index),))
        if (
            instruction.op == LOOP_CONTROL
            and index + 1 < len(nodes)
            and nodes[index + 1].role is Role.TERMINATOR
        ):
            nodes[index + 1].glued_to = index


def _predicate(module: SpirvModule, instruction: Instruction) -> str | None:
    if instruction.op in VARIABLES:
        is_local = grammar.enumerant("StorageClass", instruction.operands[1]) == "Function"
        return None if is_local else "module_level"
    if instruction.op not in EXTENDED:
        return "loop_control" if instruction.op == LOOP_CONTROL else "module_level"
    name = debug_name(module, instruction)
    if name == "DebugFunctionDefinition":
        return "entry_only"
    return "module_level" if name.startswith("Debug") and name not in _LOCAL_DEBUG else None
