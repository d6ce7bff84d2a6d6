"""Pass logs of real compilers, and damage to them."""

import os

from tests.kit.outside import call

SOURCE = "int scale; int total(int *a, int n, int k) { int s = 0; for (int i = 0; i < n; i++) s += a[i] * (k ^ scale); return s; }"
_STRAY_LINES = (
    b"*** IR Dump At Start ***\n",
    b"*** IR Dump After  ***\n",
    b"*** IR Pass X invalidated ***\n",
    b"; IR before pass x\n",
    b"; IR after last pass\n",
    b'%1 = OpString "\n',
    b"define void @g() {\n",
    b"}\n",
    b"\xff\x00\x1b[0m\n",
    b"\n",
)


def llvm_log(clang, source=SOURCE, level="-O1"):
    flags = ("-mllvm", "-print-changed", "-mllvm", "-print-module-scope")
    return call(clang, level, *flags, "-c", "-x", "c", "-", "-o", os.devnull, data=source.encode()).stderr


def spirv_log(module, *passes):
    return call("spirv-opt", "--print-all", *passes, "-", "-o", "-", data=module).stderr


def damaged(log, rng):
    """With a few lines or words lost, repeated, moved or made up, or cut off."""
    lines = log.splitlines(keepends=True)
    for _ in range(rng.randint(1, 3)):
        at, other = rng.randrange(len(lines)), rng.randrange(len(lines))
        words = lines[at].split(b" ")
        match rng.randrange(7):
            case 0:
                lines[at] = b""
            case 1:
                lines.insert(at, lines[other])
            case 2:
                lines.insert(at, rng.choice(_STRAY_LINES))
            case 3:
                lines[at] = lines[at][: rng.randint(0, len(lines[at]))]
            case 4:
                lines[at:] = [lines[at][: rng.randint(0, len(lines[at]))]]
            case _:
                near = lines[max(at - rng.randrange(8), 0)].split() or [b"0"]
                words[rng.randrange(len(words))] = rng.choice(near)
                lines[at] = b" ".join(words).rstrip(b"\n") + b"\n"
    return b"".join(lines)
