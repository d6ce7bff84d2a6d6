"""Prints the modules of `modules` as one of LLVM. The functions of the first are called f0.0, f0.1 and so on."""

from tests.kit.exact.modules import DECLARED, EXTERNAL, PARAMETERS, WITH_RESULT

_DECLARED = """
@g = global [4 x i8] zeroinitializer
@fixed = constant [4 x i8] zeroinitializer
@slot = external global ptr
declare noalias noundef nonnull ptr @allocate() nounwind willreturn nofree nosync nocallback memory(inaccessiblemem: readwrite)
declare void @free(ptr captures(none)) nounwind willreturn memory(argmem: readwrite, inaccessiblemem: readwrite)
declare void @llvm.memset.p0.i64(ptr writeonly captures(none), i8, i64, i1) nounwind willreturn nofree nosync nocallback memory(argmem: write)
declare i32 @personality(...)
"""
_TESTS = {"if c": "%c", "unless c": "%not"}
_PLAIN = {
    "step": ["{result} = getelementptr i8, ptr {first}, i64 1"],
    "step inbounds": ["{result} = getelementptr inbounds i8, ptr {first}, i64 1"],
    "select": ["{result} = select i1 %c, ptr {first}, ptr {second}"],
    "load": ["{result} = load i8, ptr {first}"],
    "store": ["store i8 1, ptr {first}"],
    "fill": ["call void @llvm.memset.p0.i64(ptr {first}, i8 1, i64 2, i1 false)"],
    "volatile load": ["{result} = load volatile i8, ptr {first}"],
    "volatile store": ["store volatile i8 1, ptr {first}"],
    "volatile fill": ["call void @llvm.memset.p0.i64(ptr {first}, i8 1, i64 2, i1 true)"],
    "copy": ["call void @llvm.memmove.p0.p0.i64(ptr {first}, ptr {second}, i64 1, i1 false)"],
    "keep": ["store ptr {first}, ptr @slot"],
    "fetch": ["{result} = load ptr, ptr @slot"],
    "compare": ["{result} = icmp ult ptr {first}, {second}", "store i1 {result}, ptr @g"],
    "fence": ["fence seq_cst"],
    "malloc": ["{result} = call ptr @allocate()"],
    "free": ["call void @free(ptr {first})"],
    "ret": ["ret ptr {first}"],
    "throw": ["resume {{ ptr, i32 }} zeroinitializer"],
    "spin": ["br label %{label}.loop", "{label}.loop:", "br i1 %c, label %{label}.loop, label %{label}.on", "{label}.on:"],
    "call": ["{result} = call {call}"],
    "call either": ["{result}.to = select i1 %c, ptr {callee}, ptr {own}", "{result} = call ptr {result}.to({arguments})"],
    "invoke": [
        "invoke {call} to label %{label}.on unwind label %{label}.pad",
        "{label}.pad:",
        "landingpad {{ ptr, i32 }} catch ptr null",
        "br label %{label}.on",
        "{label}.on:",
    ],
}  # fmt: skip
_PLAIN["poll"] = [*_PLAIN["spin"][:2], "fence seq_cst", *_PLAIN["spin"][2:]]


def module(modules):
    parts = []
    for index, one in enumerate(modules):
        parts += [_Printer(one, f"@f{index}", number).function() for number in range(len(one.functions))]
    return "".join(parts) + _DECLARED


class _Printer:
    def __init__(self, module, stem, number):
        self._module, self._stem, self._number = module, stem, number

    def _attributes(self, holder, number=None):
        place = self._number if number is None else number, holder
        texts = [claim.text for claim in self._module.claims if (claim.function, claim.holder) == place]
        return sorted(texts)  # which puts `fastcc` first

    def function(self):
        function = self._module.functions[self._number]
        parameters = [" ".join(["ptr noundef", *self._attributes(name), name]) for name in PARAMETERS]
        name = f"{self._stem}.{self._number}({', '.join(parameters)}, i1 noundef %c)"
        header = " ".join([*self._attributes("result"), "ptr", name, *self._attributes("function")])
        if function.linkage == DECLARED:
            return f"declare {header}\n"
        linkage = "" if function.linkage == EXTERNAL else f"{function.linkage} "
        lines = ["%local = alloca [4 x i8]", "%not = xor i1 %c, true"]
        for statement in function.body:
            lines += self._guarded(statement)
        body = "".join(f"{line}\n" if line.endswith(":") else f"  {line}\n" for line in lines)
        return f"define {linkage}{header} personality ptr @personality {{\n{body}}}\n"

    def _guarded(self, statement):
        name, label = statement.name, statement.name.removeprefix("%")
        if statement.guard == "always":
            return self._lines(statement, name)
        test = _TESTS.get(statement.guard, f"{name}.test")
        lines = [f"{test} = icmp ne ptr %p, null"] if statement.guard == "if p" else []
        lines += [f"br i1 {test}, label {name}.then, label {name}.else", f"{label}.then:"]
        lines += self._lines(statement, f"{name}.value")
        if statement.op not in ("ret", "throw"):
            lines.append(f"br label {name}.join")
        lines += [f"{label}.else:", f"br label {name}.join", f"{label}.join:"]
        if statement.op in WITH_RESULT:
            lines.append(
                f"{name} = phi ptr [ {name}.value, {name}.then ], [ {statement.args[0]}, {name}.else ]"
            )
        return lines

    def _lines(self, statement, result):
        (first, second), callee = statement.args, f"{self._stem}.{statement.callee}"
        claimed = " ".join(["ptr", *self._attributes(statement.name), first])
        arguments = f"{claimed}, ptr {second}, i1 {statement.test}"
        convention = "fastcc " if "fastcc" in self._attributes("result", statement.callee) else ""
        fields = {
            "result": result,
            "label": statement.name.removeprefix("%"),
            "first": first,
            "second": second,
            "callee": callee,
            "own": f"{self._stem}.{self._number}",
            "arguments": arguments,
            "call": f"{convention}ptr {callee}({arguments})",
        }
        return [line.format(**fields) for line in _PLAIN[statement.op]]
