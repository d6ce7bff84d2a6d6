"""Says which binder each use of a name means, from the parser's list of binders, uses and scope marks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from declsched.formats.mim.syntax import Binding, Body, Let, NameUse

OPEN, CLOSE = "open", "close"


def resolve(events: list[Binding | NameUse | str]) -> list[tuple[Binding, Binding]]:
    """Gives each use the binder that is in scope there. Returns each redeclared function with its first declaration."""
    redeclared: list[tuple[Binding, Binding]] = []
    visible: dict[str, list[Binding]] = defaultdict(list)
    scopes: list[dict[str, list[Binding]]] = [{}]
    for event in events:
        if isinstance(event, NameUse):
            event.is_visible = bool(visible[event.name])
            event.binding = visible[event.name][-1] if event.is_visible else None
        elif isinstance(event, Binding):
            same = scopes[-1].setdefault(event.name, [])
            if same and _defines_function(same[-1]) and _defines_function(event):
                redeclared.append((event, same[-1]))
            same.append(event)
            if event.name != "_":
                visible[event.name].append(event)
        elif event == OPEN:
            scopes.append({})
        else:
            for name, bound in scopes.pop().items():
                del visible[name][len(visible[name]) - len(bound) :]
    return redeclared


def _defines_function(binding: Binding) -> bool:
    return isinstance(binding.owner, Body) and bool(binding.owner.opening) and not binding.is_parameter


def guess_binders(uses: list[NameUse], bindings: Mapping[str, list[Binding]]) -> None:
    """For the uses that have none in scope."""
    for use in (use for use in uses if not use.is_visible and not use.is_label):
        # Dumps list a graph, and need not be well scoped. Their numbered names are unique.
        root = _root_of(use.user)
        candidates = [binding for binding in bindings.get(use.name, ()) if binding.owner is not None]
        candidates = [binding for binding in candidates if binding.root is root] or candidates
        use.binding = candidates[0] if len(candidates) == 1 else None


def _root_of(item: Let | Body) -> Let | Body:
    while item.parent is not None and item.parent.parent is not None:
        item = item.parent
    return item
