"""What LLVM's instructions mean, by the LangRef. A function with one that is not understood is never proved."""

from __future__ import annotations

from collections.abc import Sequence

from declsched.formats.llvm.functions import Model
from declsched.formats.llvm.semantics.calls import Calls
from declsched.formats.llvm.semantics.instructions import Body
from declsched.formats.llvm.semantics.module import Module
from declsched.ir.semantics import Semantics


class ModuleSemantics:
    def __init__(self, text: str, models: Sequence[Model]) -> None:
        self._module, self._models = Module(text), models
        self._calls = Calls(self._module)

    def of(self, function: int) -> Semantics:
        model = self._models[function]
        if model.function.skipped:
            return Semantics([], obstacle=model.function.skipped.message)
        return Body(self._module, self._calls, model).semantics(f'@"{model.text.name}"')
