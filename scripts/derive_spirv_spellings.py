"""Derives declsched/formats/spirv/spellings.json from the grammar files of Khronos' SPIRV-Headers.

    python scripts/derive_spirv_spellings.py PREFIX/include/spirv/unified1 > spellings.json

The table says how text spells each word of a binary. Only the assembler loads it. An operand is one of
    t  result type     r  result      i  id       l  literal word     s  string
    f  32-bit float    o  opcode      x  extended instruction         n  number as wide as its type
or the name of an enumeration. Pairs are joined by +, and each may end in ? or *.
"""

import json
import sys
from pathlib import Path

from derive_spirv_grammar import EXTENDED_SETS, value_of

SPELLINGS = {
    "IdResultType": "t",
    "IdResult": "r",
    "LiteralString": "s",
    "LiteralContextDependentNumber": "n",
    "LiteralExtInstInteger": "x",
    "LiteralSpecConstantOpInteger": "o",
    "PairIdRefIdRef": "i+i",
    "PairIdRefLiteralInteger": "i+l",
    "PairLiteralIntegerIdRef": "n+i",
    "LiteralFloat": "f",
}
MORE_SETS = {
    f"NonSemantic.{name}": f"nonsemantic.{name.lower()}"
    for name in ("DebugPrintf", "DebugBreak", "ClspvReflection", "VkspReflection")
}


def derive(folder):
    table = {"instructions": {}, "enumerations": {}, "masks": []}

    def add(set_name, path, inherited):
        grammar = json.loads((folder / path).read_text(encoding="utf-8"))
        own = [kind for kind in grammar.get("operand_kinds", ()) if "enumerants" in kind]
        # Two sets of debug instructions give the same name to different enumerations.
        names = inherited | {kind["kind"]: f"{set_name}:{kind['kind']}".lstrip(":") for kind in own}

        def spell(operands):
            return " ".join(
                (SPELLINGS.get(kind := each["kind"]) or names.get(kind) or "li"[kind.startswith("Id")])
                + each.get("quantifier", "")
                for each in operands
            )

        for kind in own:
            table["masks"] += [names[kind["kind"]]] * (kind["category"] == "BitEnum")
            table["enumerations"][names[kind["kind"]]] = [
                [
                    value_of(each),
                    spell(each.get("parameters", ())),
                    each["enumerant"],
                    *each.get("aliases", ()),
                ]
                for each in kind["enumerants"]
            ]
        table["instructions"][set_name] = [
            [each["opcode"], spell(each.get("operands", ())), each["opname"], *each.get("aliases", ())]
            for each in grammar["instructions"]
        ]
        return names

    core = add("", "spirv.core.grammar.json", {})
    for name, stem in (EXTENDED_SETS | MORE_SETS).items():
        add(
            name.removesuffix(".100") if name.startswith("NonSemantic.") else name,
            f"extinst.{stem}.grammar.json",
            core,
        )
    return table


if __name__ == "__main__":
    parts = derive(Path(sys.argv[1])).items()
    print(
        "{" + ",\n".join(f'"{key}":{json.dumps(value, separators=(",", ":"))}' for key, value in parts) + "}"
    )
