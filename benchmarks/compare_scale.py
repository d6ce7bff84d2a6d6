"""Is compare's time linear in the size of a function? python -m benchmarks.compare_scale [SIZE]"""

import sys
import time

import declsched
from benchmarks.measure import figure, in_temporary_folder

_HEAD = "declare void @use(i32)\ndefine i32 @f(ptr %p, i32 noundef %x) {\nb0:\n"


def stores(count, is_changed):
    """One pair near the start changes order."""
    order = [1, 0, *range(2, count)] if is_changed else range(count)
    return (
        "".join(f"  %a{i} = getelementptr i32, ptr %p, i64 {i}\n  store i32 {i}, ptr %a{i}\n" for i in order)
        + "  ret i32 0\n"
    )


def chain(count, is_changed):
    """The first of a chain of additions loses its flag."""
    lines = [
        f"  %v0 = add {'' if is_changed else 'nsw '}i32 %x, 1\n",
        *(f"  %v{i} = mul i32 %v{i - 1}, 3\n" for i in range(1, 2 * count)),
    ]
    return "".join(lines) + f"  ret i32 %v{2 * count - 1}\n"


def _steps(count, is_changed, step):
    """Each step has a product that is lifted out of its block."""
    lines = []
    for i in range(count // 4):
        product = f"  %m{i} = mul i32 %x, {i + 2}\n"
        lines.append(step.format(i=i, j=i + 1, above=product * is_changed, below=product * (not is_changed)))
    return "".join(lines) + "  ret i32 0\n"


def diamonds(count, is_changed):
    step = (
        "  %l{i} = load i32, ptr %p\n  %c{i} = icmp ult i32 %l{i}, {j}\n{above}"
        "  br i1 %c{i}, label %t{i}, label %b{j}\nt{i}:\n{below}  store i32 %m{i}, ptr %p\n"
        "  call void @use(i32 {i})\n  br label %b{j}\nb{j}:\n"
    )
    return _steps(count, is_changed, step)


def exits(count, is_changed):
    step = (
        "  %l{i} = load i32, ptr %p\n  %c{i} = icmp ult i32 %l{i}, {j}\n{above}"
        "  br i1 %c{i}, label %t{i}, label %b{j}\nt{i}:\n{below}  ret i32 %m{i}\nb{j}:\n"
        "  call void @use(i32 {i})\n"
    )
    return _steps(count, is_changed, step)


def loops(count, is_changed):
    step = (
        "{above}  br label %t{i}\nt{i}:\n  %k{i} = phi i32 [ 0, %b{i} ], [ %n{i}, %t{i} ]\n{below}"
        "  store i32 %k{i}, ptr %p\n  %n{i} = add i32 %k{i}, 1\n  %c{i} = icmp ult i32 %n{i}, %m{i}\n"
        "  br i1 %c{i}, label %t{i}, label %b{j}\nb{j}:\n"
    )
    return _steps(count, is_changed, step)


def scale(folder):
    size = int(sys.argv[1]) if sys.argv[1:] else 20_000
    for shape in (stores, chain, diamonds, exits, loops):
        costs = []
        for count in (size // 8, size):
            paths = [folder / "before.ll", folder / "after.ll"]
            for is_changed, path in enumerate(paths):
                path.write_text(f"{_HEAD}{shape(count, is_changed)}}}\n")
            start = time.process_time()
            (function,) = declsched.compare(*paths).functions
            instructions = paths[0].read_text().count("\n  ")
            costs.append(1000 * (time.process_time() - start) / instructions)
        figure(
            f"{shape.__name__}: {function.verdict}, CPU ms for each of {instructions} instructions",
            costs[1],
            at_most=0.3,
        )
        figure("  over the same at an eighth of the size", costs[1] / costs[0], at_most=1.5)


if __name__ == "__main__":
    in_temporary_folder(scale)
