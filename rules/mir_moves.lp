% What is wrong with a later version of a machine function? These rules are asked when there is no proof. They speak of
% instructions that both versions have, and each Node is one of the later version unless it is called Earlier.

applies_to(machine_comparison).

% Old and New are instructions, or the entry block for what a register held when the function began.
#defined reads_other/5.     % reads_other(Node, Register, Old, New, "value" | "clobbered" | "undefined"): what New leaves
#defined may_be_equal/4.    % may_be_equal(Node, Register, Old, New): both compute the same, or two updates changed order
#defined keeps_low_part/2.  % keeps_low_part(Node, Register): only an upper part of it has another definition
#defined is_status/1.       % is_status(Register): it holds flags
#defined is_needed/1.       % is_needed(Node): a store, a call, a return or a branch depends on it
#defined gained_undef/3.    % gained_undef(Node, Register, Earlier): it stands for Earlier, which read a value there
#defined exchanged/2.       % exchanged(Node, Other): Node ran first and now runs second, and no alias fact parts them
#defined overlap/3.         % overlap(Node, Other, Memory): the two surely share a byte
#defined leaves_no_trace/2. % leaves_no_trace(Node, Other): they store the same, or both are overwritten
#defined is_handed/2.       % is_handed(Node, Call): the IR hands the local object that Node accesses to that callee
% does(Node, Kind): "loads", "stores", "volatile", "acquires", "releases", "calls", "calls outside" the module,
% "passes" an argument on the stack, "shares" its memory with other functions and threads, or "stays" in its place.
#defined does/2.

% ---- Registers ----

misread(Node, Register, Old, New, Leaves) :-
    reads_other(Node, Register, Old, New, Leaves), is_needed(Node), not may_be_equal(Node, Register, Old, New).

%! register-value
% Each use of a register reads the definitions that it read before, lane by lane. An operand that was needed does not
% become `undef`, as a later pass may then put any register in its place.

message(other_definition(node, register, old, new), "{node} gets {register} from {new}, and got it from {old} in the earlier file").
note(other_definition, new, "{new} is here").
note(other_definition, old, "{old} is here").
violation("register-value", other_definition(Node, Register, Old, New)) :-
    misread(Node, Register, Old, New, "value"), not is_status(Register).

message(lost_definition(node, register, old, new), "{node} reads {register}, which {new} leaves undefined; it got it from {old} in the earlier file").
note(lost_definition, new, "{new} is here").
note(lost_definition, old, "{old} is here").
violation("register-value", lost_definition(Node, Register, Old, New)) :- misread(Node, Register, Old, New, "undefined").

message(undef_operand(node, register, earlier), "{node} marks {register} as undef, but stands for {earlier} of the earlier file, which needs its value").
note(undef_operand, earlier, "{earlier} of the earlier file is here").
violation("register-value", undef_operand(Node, Register, Earlier)) :- gained_undef(Node, Register, Earlier).

%! clobbered-flags
% Nothing that sets the flags comes between a comparison and the instruction that tests it.

message(other_flags(node, register, old, new), "{node} tests {register} as {new} sets it, and in the earlier file as {old} did").
note(other_flags, new, "{new} is here").
note(other_flags, old, "{old} is here").
violation("clobbered-flags", other_flags(Node, Register, Old, New)) :-
    misread(Node, Register, Old, New, "value"), is_status(Register).

%! call-clobber
% A value stays in a register across a call only if the call's mask keeps all of that register. AArch64 keeps $d8, and
% not the upper half of $q8.

message(half_saved(node, register, old, call), "{node} needs all of {register} from {old}, but {call} comes between them and saves only its low part").
note(half_saved, call, "{call} is here").
note(half_saved, old, "{old} is here").
violation("call-clobber", half_saved(Node, Register, Old, Call)) :-
    misread(Node, Register, Old, Call, "clobbered"), keeps_low_part(Node, Register).

message(unsaved(node, register, old, call), "{node} needs {register} from {old}, but {call} comes between them and does not save it").
note(unsaved, call, "{call} is here").
note(unsaved, old, "{old} is here").
violation("call-clobber", unsaved(Node, Register, Old, Call)) :-
    misread(Node, Register, Old, Call, "clobbered"), not keeps_low_part(Node, Register).

% ---- Memory ----

has_crossed(Node, Other) :- exchanged(Node, Other).
has_crossed(Other, Node) :- exchanged(Node, Other).
counts(Node) :- does(Node, "stores").
counts(Node) :- does(Node, "loads"), is_needed(Node).
either_stores(Node, Other) :- exchanged(Node, Other), does((Node; Other), "stores").

%! memory-dependence
% Two accesses that share a byte keep their order, if either is a store. So do an access and a call that may touch its
% memory, and any two of volatile accesses and calls to other modules.

message(overlapping(node, other, memory), "{node} now runs after {other}, and both access {memory}").
note(overlapping, other, "{other} is here").
violation("memory-dependence", overlapping(Node, Other, Memory)) :-
    overlap(Node, Other, Memory), either_stores(Node, Other), counts(Node), counts(Other), not leaves_no_trace(Node, Other).

is_seen_by(Node, Call) :- has_crossed(Node, Call), does(Node, "shares"), does(Call, "calls outside").
is_seen_by(Node, Call) :- is_handed(Node, Call), does(Call, "calls outside").
is_seen_by(Node, Call) :- exchanged(Node, Call), does(Node, "passes"), does(Call, "calls").

message(across_a_call(node, call), "{node} is now on the other side of {call}, whose callee can get at the same memory").
note(across_a_call, call, "{call} is here").
violation("memory-dependence", across_a_call(Node, Call)) :- is_seen_by(Node, Call), counts(Node).

is_observed(Node) :- does(Node, ("volatile"; "calls outside")).

message(observed_order(node, other), "{node} now runs after {other}, and the order of the two can be observed").
note(observed_order, other, "{other} is here").
violation("memory-dependence", observed_order(Node, Other)) :- exchanged(Node, Other), is_observed(Node), is_observed(Other).

%! barrier-order
% An access to memory that other threads share does not sink below a release, or rise above an acquire.

message(below_a_release(node, barrier), "{node} accesses shared memory, and now runs after {barrier}, which hands it to other threads").
note(below_a_release, barrier, "{barrier} is here").
violation("barrier-order", below_a_release(Node, Barrier)) :-
    exchanged(Node, Barrier), does(Barrier, "releases"), does(Node, "shares"), counts(Node).

message(above_an_acquire(node, barrier), "{node} accesses shared memory, and now runs before {barrier}, which waits for other threads").
note(above_an_acquire, barrier, "{barrier} is here").
violation("barrier-order", above_an_acquire(Node, Barrier)) :-
    exchanged(Barrier, Node), does(Barrier, "acquires"), does(Node, "shares"), counts(Node).

% Any other crossing may be right for a reason that the file does not give.
message(unexplained_crossing(node, other), "{node} now runs after {other}, and nothing shows that the two touch different memory").
note(unexplained_crossing, other, "{other} is here").
warning("unjudged-move", unexplained_crossing(Node, Other)) :- exchanged(Node, Other), not has_effects(Node, Other).

has_effects(Node, Other) :- exchanged(Node, Other), does((Node; Other), "stays").

message(crossed_effect(node, other), "{node} now runs after {other}, and one of them has effects that may depend on their order").
note(crossed_effect, other, "{other} is here").
warning("unjudged-move", crossed_effect(Node, Other)) :- has_effects(Node, Other).
