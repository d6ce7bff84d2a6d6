"""Derives declsched/formats/spirv/grammar.json from the grammar files of Khronos' SPIRV-Headers.

    python scripts/derive_spirv_grammar.py PREFIX/include/spirv/unified1 > grammar.json

The table says which words of an instruction are ids. An operand is one of
    t  result type     r  result      i  id       l  literal word     s  string
or the name of an enumeration whose values bring operands of their own, and may end in ? or *.
"""

import json
import sys
from pathlib import Path

SPELLINGS = {
    "IdResultType": "t",
    "IdResult": "r",
    "LiteralString": "s",
    "LiteralContextDependentNumber": "l*",
    "PairIdRefIdRef": "i",
    "PairIdRefLiteralInteger": "il",
    "PairLiteralIntegerIdRef": "li",
}
NAMED = ("BuiltIn", "Capability", "Decoration", "ExecutionMode", "StorageClass")
EXTENDED_SETS = {
    "GLSL.std.450": "glsl.std.450",
    "OpenCL.std": "opencl.std.100",
    "DebugInfo": "debuginfo",
    "OpenCL.DebugInfo.100": "opencl.debuginfo.100",
    "NonSemantic.Shader.DebugInfo.100": "nonsemantic.shader.debuginfo.100",
    "SPV_AMD_gcn_shader": "spv-amd-gcn-shader",
    "SPV_AMD_shader_ballot": "spv-amd-shader-ballot",
    "SPV_AMD_shader_explicit_vertex_parameter": "spv-amd-shader-explicit-vertex-parameter",
    "SPV_AMD_shader_trinary_minmax": "spv-amd-shader-trinary-minmax",
}


def value_of(enumerant):
    return int(str(enumerant["value"]), 0)


def shader_capabilities(capabilities):
    """Shader, and each capability that declares it implicitly."""
    found = {"Shader"}
    while more := {c["enumerant"] for c in capabilities if found & set(c.get("capabilities", ()))} - found:
        found |= more
    return sorted(found)


def derive(folder):
    core = json.loads((folder / "spirv.core.grammar.json").read_text(encoding="utf-8"))
    kinds = {kind["kind"]: kind for kind in core["operand_kinds"]}
    with_operands = [
        name for name, kind in kinds.items() if any("parameters" in e for e in kind.get("enumerants", ()))
    ]

    def spell(operands):
        def one(kind):
            return SPELLINGS.get(kind) or (
                kind if kind in with_operands else "i" if kind.startswith("Id") else "l"
            )

        return " ".join(one(operand["kind"]) + operand.get("quantifier", "") for operand in operands)

    def instructions(grammar):
        return {
            each["opcode"]: [spell(each.get("operands", ())), each["opname"], *each.get("aliases", ())]
            for each in grammar["instructions"]
        }

    return {
        "version": "{major_version}.{minor_version}.{revision}".format(**core),
        "instructions": instructions(core),
        "masks": [name for name in with_operands if kinds[name]["category"] == "BitEnum"],
        "operands": {
            name: {value_of(e): spell(e.get("parameters", ())) for e in kinds[name]["enumerants"]}
            for name in with_operands
        },
        "names": {
            name: {value_of(e): [e["enumerant"], *e.get("aliases", ())] for e in kinds[name]["enumerants"]}
            for name in NAMED
        },
        "shader_capabilities": shader_capabilities(kinds["Capability"]["enumerants"]),
        "extended": {
            name: instructions(
                json.loads((folder / f"extinst.{stem}.grammar.json").read_text(encoding="utf-8"))
            )
            for name, stem in EXTENDED_SETS.items()
        },
    }


if __name__ == "__main__":
    table = derive(Path(sys.argv[1]))
    lines = (f"{json.dumps(key)}:{json.dumps(value, separators=(',', ':'))}" for key, value in table.items())
    print("{" + ",\n".join(lines) + "}")
