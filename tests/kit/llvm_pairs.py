"""Two versions of one LLVM function, written as a single text."""

import re

from declsched.comparison.compare import compare
from tests.kit.llvm_mutants import versions

_DECLARED = """
@g = global i32 0
@h = global i32 0
@outside = external global [8 x i32]
@same = alias i32, ptr @g
@digits = private constant [2 x i32] [i32 4, i32 7]
declare void @use(i32)
declare void @take(ptr)
declare void @lend(ptr nocapture)
declare void @free(ptr)
declare void @quiet() nounwind willreturn memory(inaccessiblemem: readwrite) nofree
declare void @stop() noreturn
declare void @barrier() convergent nounwind
declare ptr @give()
declare i32 @look(ptr) nounwind willreturn memory(argmem: read)
declare i32 @pure(i32) nounwind willreturn memory(none)
declare i32 @search(i32) nounwind memory(none)
declare i32 @personality(...)
declare void @llvm.lifetime.start.p0(i64, ptr)
declare void @llvm.lifetime.end.p0(i64, ptr)
declare void @llvm.assume(i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare ptr @llvm.stacksave.p0() nofree nounwind willreturn
declare void @llvm.stackrestore.p0(ptr) nofree nounwind willreturn
!0 = !{}
!1 = !{!"root"}
!2 = !{!"char", !1, i64 0}
!3 = !{!"int", !2, i64 0}
!4 = !{!"float", !2, i64 0}
!5 = !{!3, !3, i64 0}
!6 = !{!4, !4, i64 0}
!7 = !{!2, !2, i64 0}
!8 = !{i32 0, i32 2}
!9 = !{i32 0, i32 9}
!10 = distinct !{!10, !11}
!11 = !{!"llvm.loop.mustprogress"}
!12 = distinct !{!12, !"domain"}
!13 = distinct !{!13, !12, !"scope"}
!14 = !{!13}
"""
_PARAMETERS = (
    "ptr %p, ptr %q, ptr noalias %r, ptr align 4 dereferenceable(8) %d, i32 %x, i32 %y, i1 %c, i32 noundef %n"
)


def texts(body):
    """`;` ends a line. A line that begins with `-` is in the earlier version only, and with `+` in the later."""
    lines = [line.strip() for line in re.sub(r"(\b\w+:) ", r"\1; ", body).replace("\n", ";").split(";")]
    for sign in "-+":
        own = "\n".join(line.removeprefix(sign) for line in lines if line[:1] not in "-+" or line[:1] == sign)
        yield f"{_DECLARED}define i32 @f({_PARAMETERS}) personality ptr @personality {{\nentry:\n{own}\n}}\n"


def outcome(body):
    return compare(*(versions(text)[0] for text in texts(body)))
