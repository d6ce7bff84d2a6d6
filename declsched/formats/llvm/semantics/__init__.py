"""What LLVM's instructions mean, by the LangRef.

The reader fails closed. Each word of a function either has a meaning here, or is listed in `ignored.py`, or goes into
a `detail` or the signature, which have to be equal on both sides. A function with any other word gets an obstacle,
and is never proved. `diff.py` sees to all that stands outside the functions' bodies.
"""

from __future__ import annotations

from collections.abc import Sequence

from declsched.formats.llvm.functions import Model
from declsched.formats.llvm.semantics.calls import Calls
from declsched.formats.llvm.semantics.effects import Effects, FunctionEffects
from declsched.formats.llvm.semantics.instructions import BodySemantics
from declsched.formats.llvm.semantics.module import Module
from declsched.ir.semantics import Semantics


class ModuleSemantics:
    def __init__(self, module: Module, models: Sequence[Model], is_cautious: bool = False) -> None:
        """Where LLVM's analyses assume more than the LangRef promises, the cautious reading does not."""
        self.module, self._models = module, models
        self._calls = Calls(module, is_cautious)
        self._effects: dict[object, Effects] = {}

    def effects(self, function: int) -> FunctionEffects:
        return FunctionEffects(self.module, self._calls, self._models[function], self._effects)

    def of(self, function: int) -> Semantics:
        model = self._models[function]
        if model.function.skipped:
            return Semantics([], obstacle=model.function.skipped.message)
        return BodySemantics(self.module, self._calls, model).semantics()
