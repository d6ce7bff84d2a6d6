% What is wrong with a later version of a function? No validator can tell: both versions are valid programs.
%
% These rules are asked when there is no proof, about one input on which the earlier version is defined and the two
% differ. Twins are the same expression in each version. A Node is one of the later version, unless it was dropped.

applies_to(comparison).

#defined undefined/1.    % undefined(Node): on this input it traps, or may
#defined differs/1.      % differs(Node): it shows another value, effect or memory than the earlier version did there
#defined effect/2.       % effect(Node, Effect): writes, checks, convergent, barrier or loads
#defined twin/4.         % twin(Node, Earlier, From, To): the earlier node, its block, and the block of Node
#defined stayed/1.       % stayed(Node): those two blocks have one name
#defined copies/3.       % copies(Node, Before, After): how often each version has it
#defined runs/3.         % runs(Node, Before, After): how often these ran on this input
#defined dropped/1.      % dropped(Node): an effect of the earlier version that has no twin
#defined crossed/2.      % crossed(Node, Other): another write than before comes last, and Other is one of the two
#defined passed/2.       % passed(Node, Barrier): an access is on the other side of a barrier, an acquire or a release
#defined overtook/2.     % overtook(Node, Check): it may trap, and now runs before something that may end the run
#defined regrouped/1.    % regrouped(Node): other invocations run it together
#defined changed/1.      % changed(Node): it is new or has another operand, and the difference begins there
#defined feeds/2.        % feeds(Node, Other): that reaches other invocations through a convergent operation
#defined poisoned/2.     % poisoned(Node, Earlier): on the same operands, it alone gives poison
#defined early_trip/1.   % early_trip(Node): the branch that kept its twin from running leaves a loop
#defined has_poison/0.   % the IR defines what is undefined to the letter, and its compilers rely on that
#defined left_its_pin/3. % left_its_pin(Node, From, To): the input itself pins it, or ties it below a block

observable(Node) :- effect(Node, (writes; checks; convergent)).
regated(Node) :- runs(Node, Before, After), Before != After, observable(Node).
regated(Node) :- regrouped(Node), twin(Node, _, _, _).

%! speculated
% What may trap, or reads memory, does not run on a path that did not run it before: the test that it was
% lifted over may be what kept its divisor from zero or its index in bounds.

lifted(Node) :- undefined(Node), runs(Node, Before, After), After > Before, not poisoned(_, _).
excused(Node) :- lifted(Node), effect(Node, loads), early_trip(Node), not has_poison. % a loop is seldom a bounds check

message(lifted(node, earlier, from, to), "{node} moved from {from} to {to}, where it runs on paths that never ran it").
note(lifted, earlier, "it was here").
violation("speculated", lifted(Node, Earlier, From, To)) :-
    lifted(Node), twin(Node, Earlier, From, To), not excused(Node), not observable(Node).

message(above_a_check(node, check), "{node} may trap, and now runs before {check}, which may be what kept it from running").
note(above_a_check, check, "{check} is here").
violation("speculated", above_a_check(Node, Check)) :- overtook(Node, Check), not lifted(Node).

%! effect-conditions
% A write or a check runs exactly when it ran before, and so does a call that may not return. So does a derivative,
% a subgroup operation or a barrier, whose result depends on which invocations run it together.

moved(Node) :- regated(Node), not doubled(Node), not halved(Node).

message(regated_write(node, earlier, from, to), "{node} of {to} does not run on the same paths, or as often, as it did in {from}").
note(regated_write, earlier, "it was here").
violation("effect-conditions", regated_write(Node, Earlier, From, To)) :-
    moved(Node), twin(Node, Earlier, From, To), effect(Node, (writes; checks)).

message(regated_convergent(node, earlier, from, to), "{node} moved from {from} to {to}, where other invocations are active").
note(regated_convergent, earlier, "it was here").
violation("effect-conditions", regated_convergent(Node, Earlier, From, To)) :-
    moved(Node), twin(Node, Earlier, From, To), not effect(Node, writes), not effect(Node, checks), not stayed(Node).

message(other_invocations(node, earlier), "{node} runs with other invocations active than it did").
note(other_invocations, earlier, "it was here").
violation("effect-conditions", other_invocations(Node, Earlier)) :-
    moved(Node), twin(Node, Earlier, _, _), not effect(Node, writes), not effect(Node, checks), stayed(Node).

%! effects-reordered
% A read or a write keeps its order against each write that may touch the same memory, and against each barrier
% by which another invocation or thread knows when it may use that memory.

overtaken(Node, Other) :- crossed(Node, Other), not regated(Node), not regated(Other), not dropped(_).

message(overtaken(node, other), "{node} and {other} have changed order, and one writes memory that the other uses").
note(overtaken, other, "{other} is here").
violation("effects-reordered", overtaken(Node, Other)) :- overtaken(Node, Other).

unsynchronized(Node, Barrier) :- passed(Node, Barrier), not regated(Barrier), not gone(_).

message(unsynchronized(node, barrier), "{node} and {barrier} have changed order, so it races with another invocation or thread").
note(unsynchronized, barrier, "{barrier} is here").
violation("effects-reordered", unsynchronized(Node, Barrier)) :- unsynchronized(Node, Barrier).

%! effect-dropped
% Each write, check and convergent operation of the earlier version is still there, unless nothing can tell.

halved(Node) :- runs(Node, Ran, Runs), Runs < Ran, copies(Node, Before, After), After < Before, observable(Node).
gone(Node) :- dropped(Node).
gone(Earlier) :- halved(Node), twin(Node, Earlier, _, _).

message(lost(node), "{node} of the earlier file is gone").
note(lost, node, "it was here").
violation("effect-dropped", lost(Node)) :- gone(Node).

%! effect-repeated
% No write and no convergent operation happens more often than it did.

doubled(Node) :- runs(Node, Ran, Runs), Runs > Ran, copies(Node, Before, After), After > Before, observable(Node).

message(doubled(node, earlier), "{node} repeats {earlier}, which ran less often in the earlier file").
note(doubled, earlier, "{earlier} is here").
violation("effect-repeated", doubled(Node, Earlier)) :- doubled(Node), twin(Node, Earlier, _, _).

%! added-promise
% An instruction promises no more than it did on each path: a flag such as nsw, or metadata such as !range, makes
% poison where it is broken. Of two instructions that are merged, only what both promised is left.

message(overpromised(node, earlier), "{node} gives poison where {earlier} of the earlier file gave a value").
note(overpromised, earlier, "{earlier} is here, and promises less").
violation("added-promise", overpromised(Node, Earlier)) :- poisoned(Node, Earlier).

%! different-result
% On each input for which the earlier version is defined, the later one is defined too. It returns the same, makes the
% same calls, and leaves the same in memory.

explained :- lifted(Node), twin(Node, _, _, _).
explained :- regated(_).
explained :- overtaken(_, _).
explained :- overtook(_, _).
explained :- unsynchronized(_, _).
explained :- gone(_).
explained :- poisoned(_, _).

message(went_undefined(node), "{node} has undefined behaviour on an input for which the earlier file has none").
violation("different-result", went_undefined(Node)) :- undefined(Node), not explained, not changed(_).

message(went_astray(node), "there is an input on which the two files differ at {node}").
violation("different-result", went_astray(Node)) :- differs(Node), not explained, not changed(_).

message(rewritten(node, seen), "{node} does not do what the earlier file did, and there is an input on which that shows at {seen}").
note(rewritten, seen, "{seen} is here").
violation("different-result", rewritten(Node, Seen)) :- changed(Node), differs(Seen), not explained, not feeds(Node, _).

message(made_undefined(node, seen), "{node} does not do what the earlier file did, and there is an input on which that shows at {seen}").
note(made_undefined, seen, "{seen} is here").
violation("different-result", made_undefined(Node, Seen)) :-
    changed(Node), undefined(Seen), not differs(Seen), not explained, not feeds(Node, _).

message(misleads(node, other), "{node} gives {other} another operand in some invocations, which changes its result in others").
note(misleads, other, "{other} is here").
violation("different-result", misleads(Node, Other)) :- feeds(Node, Other), not explained.

% A pin in the input is its author's word, and needs no reason.
message(unpinned(node, from, to), "{node} moved from {from} to {to}, though the earlier file does not let it go there").
violation("pinned", unpinned(Node, From, To)) :- left_its_pin(Node, From, To).

%! unjudged-move
% This move may be wrong: it could be neither proved nor faulted. Both versions hold the same instructions, or the proof
% stopped at one that has moved. The message names it, with the access that it may overlap or the check that it has passed.

message(risky_lift(node, from, to), "{node} moved from {from} to {to}, and runs on more paths; that is safe only if its operands are valid there").
warning("unjudged-move", risky_lift(Node, From, To)) :- excused(Node), twin(Node, _, From, To).

%! unjudged-rewrite
% This pass does more than move code, and its result could be neither proved nor faulted. The message names the first
% change that stopped the proof: an attribute or a flag that was added, an instruction that is new or gone, or two values
% that could not be related. It says nothing of the moves that the same function may hold further on.

#show violation/2.
#show warning/2.
