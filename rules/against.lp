% Is one schedule a legal rescheduling of another? No validator can tell: both are valid programs.
%
% Only nodes that are pinned or have effects are compared; any other may go wherever the rules let it.
% A node's number here is that of the later schedule, except where it was dropped.

#defined effect/2.
#defined moved/3.       % moved(Node, From, To)
#defined new_path/1.    % new_path(Node): it runs on some path that did not run it before
#defined early_trip/1.  % early_trip(Node): those paths only leave a loop before the first trip reaches it
#defined in_step/1.     % in_step(Node): both blocks run equally often, on every path
#defined safe/1.        % safe(Node): it cannot trap, as a load from a whole variable cannot
#defined doubtful/1.    % doubtful(Node): it traps by the letter of the specification, not on any known machine
#defined stated/1.      % stated(Node): the input itself pins it, or ties it below a block
#defined crossed/3.     % crossed(Node, Other, Overlap): they changed order; Overlap of their memory is yes, maybe or no
#defined memory_access/1. % memory_access(Node): a plain load or store
#defined dropped/1.     % dropped(Node)
#defined repeated/2.    % repeated(Node, Original)

observable(Node) :- effect(Node, (writes; convergent)).
unsafe(Node) :- effect(Node, (reads; traps)), not observable(Node), not safe(Node).

%! speculated
% What may trap, or reads memory, does not run on a path that did not run it before: the test that it was
% lifted over may be what kept its divisor from zero or its index in bounds.

excusable(Node) :- doubtful(Node).
excusable(Node) :- early_trip(Node), memory_access(Node). % a loop seldom serves as a bounds check

message(lifted(node, from, to), "{node} moved from {from} to {to}, where it runs on paths that never ran it").
violation("speculated", lifted(Node, From, To)) :-
    moved(Node, From, To), new_path(Node), unsafe(Node), not excusable(Node).

%! effect-conditions
% A write runs exactly when it ran before. So does a derivative, a subgroup operation or a barrier, whose
% result depends on which invocations run it together.

message(regated_write(node, from, to), "{node} moved from {from} to {to}, which does not run on the same paths or as often").
violation("effect-conditions", regated_write(Node, From, To)) :-
    moved(Node, From, To), not in_step(Node), effect(Node, writes).

message(regated_convergent(node, from, to), "{node} moved from {from} to {to}, where other invocations are active").
violation("effect-conditions", regated_convergent(Node, From, To)) :-
    moved(Node, From, To), not in_step(Node), effect(Node, convergent), not effect(Node, writes).

%! effects-reordered
% A read or a write keeps its order against each write that may touch the same memory.

conflict(Node, Other, Overlap) :- crossed(Node, Other, Overlap), effect(Node, (reads; writes)), effect(Other, writes).
conflict(Node, Other, Overlap) :- crossed(Node, Other, Overlap), effect(Node, writes), effect(Other, reads).

message(overtaken(node, other), "{node} and {other} have changed order, and one writes memory that the other may use").
note(overtaken, other, "{other} is here").
violation("effects-reordered", overtaken(Node, Other)) :- conflict(Node, Other, yes).

%! effect-dropped
% Each write and each convergent operation of the earlier schedule is still there.

message(lost(node), "{node} of the earlier file is gone").
violation("effect-dropped", lost(Node)) :- dropped(Node), observable(Node).

%! effect-repeated
% No write and no convergent operation appears more often than it did.

message(doubled(node, original), "{node} repeats {original}, which the earlier file has only once").
note(doubled, original, "{original} is here").
violation("effect-repeated", doubled(Node, Original)) :- repeated(Node, Original), observable(Node).

% A pin in the input is its author's word, and needs no reason.
message(unpinned(node, from, to), "{node} moved from {from} to {to}, though the earlier file does not let it go there").
violation("pinned", unpinned(Node, From, To)) :-
    moved(Node, From, To), stated(Node), not in_step(Node), not observable(Node), not speculated(Node).
speculated(Node) :- unsafe(Node), new_path(Node).

%! unjudged-move
% A move that can be neither justified nor faulted without knowing more about the program's values.

message(risky_lift(node, from, to), "{node} moved from {from} to {to}, and runs on more paths; that is safe only if its operands are valid there").
warning("unjudged-move", risky_lift(Node, From, To)) :-
    moved(Node, From, To), new_path(Node), unsafe(Node), excusable(Node).

message(maybe_diverged(node, from, to), "{node} moved from {from} to {to}; both run equally often, but perhaps not with the same invocations together").
warning("unjudged-move", maybe_diverged(Node, From, To)) :- moved(Node, From, To), in_step(Node), effect(Node, convergent).

message(maybe_overtaken(node, other), "{node} and {other} have changed order; that is safe only if neither affects the other").
note(maybe_overtaken, other, "{other} is here").
warning("unjudged-move", maybe_overtaken(Node, Other)) :- conflict(Node, Other, maybe).

% What is not a plain store may never return, or may switch invocations off.
passed(Node, Other) :- crossed(Node, Other, Overlap), not conflict(Node, Other, Overlap).
warning("unjudged-move", maybe_overtaken(Node, Other)) :- passed(Node, Other), opaque(Other), not safe(Node).
warning("unjudged-move", maybe_overtaken(Node, Other)) :- passed(Node, Other), opaque(Node), not safe(Other).

opaque(Node) :- effect(Node, writes), not memory_access(Node).

#show violation/2.
#show warning/2.
