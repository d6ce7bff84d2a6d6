"""Is compare's time linear in the size of a function?"""

import time

import declsched
from benchmarks.measure import figure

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
        above, below = (product, "") if is_changed else ("", product)
        lines.append(step.format(i=i, j=i + 1, above=above, below=below))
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


def _compared(shape, count, folder):
    """The verdict, the instructions, and the CPU milliseconds for each."""
    before, after = folder / "before.ll", folder / "after.ll"
    before.write_text(f"{_HEAD}{shape(count, is_changed=False)}}}\n")
    after.write_text(f"{_HEAD}{shape(count, is_changed=True)}}}\n")
    start = time.process_time()
    (function,) = declsched.compare(before, after).functions
    milliseconds = 1000 * (time.process_time() - start)
    instructions = before.read_text().count("\n  ")
    return function.verdict, instructions, milliseconds / instructions


def compare_scale(job):
    unproved = 0
    for shape in (stores, chain, diamonds, exits, loops):
        _, _, small_cost = _compared(shape, job.size // 8, job.folder)
        verdict, instructions, cost = _compared(shape, job.size, job.folder)
        unproved += verdict != "proved"
        name = shape.__name__.capitalize()
        figure(name, instructions, column="Instructions")
        figure(name, cost, "ms", column="CPU time for each", at_most=0.3)
        figure(name, cost / small_cost, "times", column="Over that at an eighth of the size", at_most=1.5)
    figure("Shapes that are not proved", unproved, at_most=0)
