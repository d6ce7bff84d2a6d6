"""How each reader grows with its input.

Only the reading counts, as start-up would hide its growth. Each input is one large function.
"""

import json
import math
import time
import tracemalloc

import declsched
from benchmarks.measure import DECLSCHED, figure, run
from benchmarks.suites import guarded_sums, trace_of_sums
from tests.kit.llvm_trials import compiled
from tests.kit.outside import disassemble, random_shader
from tests.kit.shapes import loops_in_a_row


def _scaled(count, scale):
    return math.ceil(count * scale)


def spirv_binary(scale, folder):
    return random_shader(7, folder, size=_scaled(430, scale))


def spirv_text(scale, folder):
    return disassemble(spirv_binary(scale, folder)).encode()


def json_problem(scale, _):
    return json.dumps(loops_in_a_row(_scaled(250, scale), scheduled=True), indent=1).encode()


def sched_problem(scale, folder):
    (folder / "in.json").write_bytes(json_problem(scale, folder))
    return run(*DECLSCHED, "export", folder / "in.json", "--to", "sched").output


def llvm(scale, folder):
    path = folder / f"sums{scale}.c"
    path.write_text(f"int f(int *a, int x) {{\n{guarded_sums(_scaled(200, scale))}return x; }}")
    return compiled(path, "-O0 -g")


def v8(scale, folder):
    return trace_of_sums(_scaled(20, scale), folder).read_bytes()


def mim(scale, _):
    """Each continuation is declared inside the one before."""
    count = _scaled(300, scale)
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


READERS = {
    "SPIR-V binary": spirv_binary,
    "SPIR-V text": spirv_text,
    "JSON": json_problem,
    "`.sched`": sched_problem,
    "LLVM": llvm,
    "V8": v8,
    "Mim": mim,
}


def readers(job):
    scale = job.size / 100
    for name in job.cases(READERS):
        small, large = READERS[name](scale, job.folder), READERS[name](10 * scale, job.folder)
        quick = slow = math.inf
        for _ in range(job.rounds(5)):
            quick = min(quick, sum(seconds(small) for _ in range(10)) / 10)
            slow = min(slow, seconds(large))
        # The generators cannot hit a size, so each ratio is scaled to exactly ten times the bytes.
        to_ten = 10 * len(small) / len(large)
        figure(name, len(large) / 1e6 / slow, "MB/s", column="Speed")
        figure(name, to_ten * slow / quick, "times", column="Time for ten times the input", at_most=13)
        figure(name, to_ten * peak_bytes(large) / peak_bytes(small), "times", column="Memory", at_most=13)
