"""How each reader grows with its input: python -m benchmarks.readers

Only the reading counts, as start-up would hide its growth. Each input is one large function.
"""

import json
import subprocess
import sys
import time
import tracemalloc

import declsched
from benchmarks.measure import DECLSCHED, figure, in_temporary_folder, run
from tests.kit.llvm_trials import compiled
from tests.kit.outside import disassemble, random_shader
from tests.kit.shapes import loops_in_a_row


def spirv_binary(scale, folder):
    return random_shader(7, folder, size=430 * scale)


def spirv_text(scale, folder):
    return disassemble(spirv_binary(scale, folder)).encode()


def json_problem(scale, _):
    return json.dumps(loops_in_a_row(250 * scale, scheduled=True), indent=1).encode()


def sched_problem(scale, folder):
    (folder / "in.json").write_bytes(json_problem(scale, folder))
    return run(*DECLSCHED, "export", folder / "in.json", "--to", "sched").output


def _guarded_sums(count):
    """Both C and JavaScript."""
    return "".join(f"if (a[{at}] > x) x += a[{at + 1}] * {at}; else a[{at}] = x;\n" for at in range(count))


def llvm(scale, folder):
    path = folder / f"sums{scale}.c"
    path.write_text(f"int f(int *a, int x) {{\n{_guarded_sums(200 * scale)}return x; }}")
    return compiled(path, "-O0 -g")


def v8(scale, folder):
    (folder / "sums.js").write_text(
        f"function f(a, x) {{\n{_guarded_sums(20 * scale)}return x; }}\n"
        "%PrepareFunctionForOptimization(f);\n"
        "for (const x of [-9, 9, 0]) f(new Int32Array(999).fill(x), 0);\n"
        "%OptimizeFunctionOnNextCall(f); f(new Int32Array(999), 0);"
    )
    flags = "--allow-natives-syntax --trace-turbo --trace-turbo-filter=f --trace-turbo-cfg-file=/dev/null"
    subprocess.run(["node", *flags.split(), "sums.js"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return (folder / "turbo-f-0.json").read_bytes()


def mim(scale, _):
    """Each continuation is declared inside the one before."""
    count = 300 * scale
    opening = "".join(
        f"con k{at} (v{at}: Nat) = let s{at} = %core.nat.add (v{at}, n);\n" for at in range(count)
    )
    closing = "".join(f"g (s{at - 1}, k{at});\n" for at in range(count - 1, 0, -1))
    start = "plugin core;\nfun extern f (n: Nat, g: Cn [Nat, Cn Nat]): Nat =\n"
    return f"{start}{opening}return s{count - 1};\n{closing}k0 n;\n".encode()


def seconds(data):
    start = time.perf_counter()
    declsched.load(data)
    return time.perf_counter() - start


def peak_bytes(data):
    tracemalloc.start()
    declsched.load(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main(folder):
    for make in (spirv_binary, spirv_text, json_problem, sched_problem, llvm, v8, mim):
        if make.__name__ not in (sys.argv[1:] or [make.__name__]):
            continue
        small, large = make(1, folder), make(10, folder)
        # The generators cannot hit a size, so each ratio is scaled to exactly ten times the bytes.
        to_ten, name = 10 * len(small) / len(large), make.__name__.replace("_", " ")
        turns = [(sum(seconds(small) for _ in range(10)) / 10, seconds(large)) for _ in range(5)]
        quick, slow = map(min, zip(*turns, strict=True))
        figure(f"{name}: MB a second, on {len(large) / 1e6:.1f} MB", len(large) / 1e6 / slow)
        figure("  time for ten times the input", to_ten * slow / quick, at_most=13)
        figure("  memory for ten times the input", to_ten * peak_bytes(large) / peak_bytes(small), at_most=13)


if __name__ == "__main__":
    in_temporary_folder(main)
