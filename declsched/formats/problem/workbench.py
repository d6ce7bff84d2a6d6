"""How `hunt` and `reduce` print and cut problem files."""

from declsched.formats.problem.printer import printed, printed_as_sched
from declsched.formats.problem.reduce import ProblemReductionWriter
from declsched.formats.workbench import Workbench

JSON = Workbench(".json", ".json", printed, ProblemReductionWriter)
SCHED = Workbench(".sched", ".sched", printed_as_sched, ProblemReductionWriter)
