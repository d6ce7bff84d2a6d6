"""How `hunt` and `reduce` print and cut LLVM IR."""

from declsched.formats.llvm.printer import printed
from declsched.formats.llvm.reduce import LlvmReductionWriter
from declsched.formats.workbench import Workbench

LLVM = Workbench(".ll", ".ll", printed, LlvmReductionWriter)
