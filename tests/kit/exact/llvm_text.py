"""Prints programs as one LLVM module. The functions are called f0, f1 and so on."""

from tests.kit.exact.program import BYTE, CASTS, COMPARISONS, EXTREMES, POINTER, VOID, is_constant
from tests.kit.exact.values import RANGE_END

_DECLARED = """
@g = global [2 x i8] zeroinitializer
declare i2 @unknown(i2)
declare void @take(ptr noundef)
declare void @output(i2) nounwind willreturn nofree nosync memory(inaccessiblemem: readwrite)
declare i2 @pure(i2) nounwind willreturn nofree nosync memory(none)
declare i32 @personality(...)
declare i2 @llvm.umin.i2(i2, i2)
declare i2 @llvm.smax.i2(i2, i2)
declare i3 @llvm.umin.i3(i3, i3)
declare i3 @llvm.smax.i3(i3, i3)
declare void @llvm.assume(i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.lifetime.start.p0(i64, ptr)
declare void @llvm.lifetime.end.p0(i64, ptr)
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.mustprogress"}
!2 = !{}
!3 = !{i8 0, i8 RANGE_END}
!4 = !{!"root"}
!5 = !{!"int", !4, i64 0}
!6 = !{!"float", !4, i64 0}
!7 = !{!5, !5, i64 0}
!8 = !{!6, !6, i64 0}
""".replace("RANGE_END", str(RANGE_END))
_METADATA = {
    "mustprogress": "!llvm.loop !0",
    "noundef": "!noundef !2",
    "range": "!range !3",
    "int": "!tbaa !7",
    "float": "!tbaa !8",
}
_CALLS = ("unknown", "take", "output", "pure", "assume", *EXTREMES)
_WRITTEN_BACK = {"write back bit": "i1", "write back pair": "i16"}


def module(programs):
    return (
        "".join(_Printer(program).function(f"f{index}") for index, program in enumerate(programs)) + _DECLARED
    )


def _joined(*words):
    return " ".join(filter(None, words))


def _attributes(flags, type, prefix=""):
    spelt = {"noundef": "noundef", "range": f"range({type} 0, {RANGE_END})"}
    return _joined(*(text for flag, text in spelt.items() if prefix + flag in flags))


def _bare(operand):
    return operand.split()[-1]


class _Printer:
    def __init__(self, program):
        self._program, self._definitions = program, program.definitions()

    def function(self, name):
        instructions = self._program.instructions()
        define = instructions[0]
        parameters = ", ".join(
            self._parameter(parameter) for parameter in instructions if parameter.op == "parameter"
        )
        catches = any(instruction.op == "landingpad" for instruction in instructions)
        header = _joined(
            "define",
            _attributes(define.flags, define.type),
            f"{define.type} @{name}({parameters})",
            "mustprogress" if "mustprogress" in define.flags else "",
            "personality ptr @personality" if catches else "",
        )
        lines = [header + " {"]
        for label, body in self._program.blocks.items():
            lines.append(f"{label}:")
            lines += [f"  {line}" for instruction in body for line in self._lines(instruction)]
        return "\n".join(lines) + "\n}\n"

    def _parameter(self, parameter):
        if parameter.type == POINTER:
            return _joined("ptr noundef", *parameter.flags, parameter.name)
        return _joined(parameter.type, _attributes(parameter.flags, parameter.type), parameter.name)

    def _typed(self, operand):
        return operand if is_constant(operand) else f"{self._definitions[operand].type} {operand}"

    def _lines(self, instruction):
        name, op, args = instruction.name, instruction.op, instruction.args
        if op in ("define", "parameter", "global"):
            return []
        if op in _WRITTEN_BACK:
            type = _WRITTEN_BACK[op]
            return [
                f"{name} = load {type}, ptr {args[0]}, align 1",
                f"store {type} {name}, ptr {args[0]}, align 1",
            ]
        if op == "gep":
            start = f"{name} = getelementptr i8, ptr {args[0]}, i64"
            if _bare(args[1]).isdigit():
                return [f"{start} {_bare(args[1])}"]
            return [f"{name}.index = zext {self._typed(args[1])} to i64", f"{start} {name}.index"]
        text = self._call(instruction) if op in _CALLS else self._plain(instruction)
        return [text if instruction.type == VOID else f"{name} = {text}"]

    def _call(self, call):
        type, first = self._typed(call.args[0]).split()
        arguments = [
            _joined(type, _attributes(call.flags, type, "argument "), first),
            *map(self._typed, call.args[1:]),
        ]
        callee = {"assume": "llvm.assume", **{op: f"llvm.{op}.{type}" for op in EXTREMES}}.get(
            call.op, call.op
        )
        return _joined(
            "invoke" if call.labels else "call",
            _attributes(call.flags, call.type),
            f"{call.type} @{callee}({', '.join(arguments)})",
            *sorted(call.flags & {"nounwind", "willreturn", "noreturn"}),
            "to label %{} unwind label %{}".format(*call.labels) if call.labels else "",
        )

    def _plain(self, instruction):
        op, type, flags = instruction.op, instruction.type, sorted(instruction.flags)
        typed, labels = (
            list(map(self._typed, instruction.args)),
            [f"label %{label}" for label in instruction.labels],
        )
        metadata = [_METADATA[flag] for flag in flags if flag in _METADATA]
        match op:
            case "alloca":
                return "alloca [2 x i8], align 1"
            case "start" | "end":
                return f"call void @llvm.lifetime.{op}.p0(i64 2, {typed[0]})"
            case "load":
                return ", ".join([f"load {BYTE}", typed[0], "align 1", *metadata])
            case "store":
                return ", ".join([f"store {typed[1]}", typed[0], "align 1", *metadata])
            case "fill":
                return f"call void @llvm.memset.p0.i64({typed[0]}, {typed[1]}, i64 1, i1 false)"
            case "phi":
                pairs = zip(instruction.args, instruction.labels, strict=True)
                return f"phi {type} " + ", ".join(f"[ {_bare(value)}, %{label} ]" for value, label in pairs)
            case "landingpad":
                return f"landingpad {type} cleanup"
            case "switch":
                cases = " ".join(
                    f"{self._program.word} {number}, {label}" for number, label in enumerate(labels[1:])
                )
                return f"switch {typed[0]}, {labels[0]} [ {cases} ]"
            case "select" | "freeze" | "br" | "ret" | "resume" | "unreachable":
                return _joined(op, ", ".join(typed + labels + metadata))
        if op in CASTS:
            return _joined(op, *flags, f"{typed[0]} to {type}")
        words = ["icmp", *flags, op] if op in COMPARISONS else [op, *flags]
        return _joined(*words, f"{typed[0]}, {_bare(typed[1])}")
