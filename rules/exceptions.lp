% Exception handling in LLVM IR. A pad is the instruction that opens a block for exceptions to arrive in.
% Most targets have only `landingpad`. Windows and WebAssembly have funclets instead: pads that nest.

applies_to(llvm).

#defined unwinds_to/2.       % unwinds_to(Terminator, Block): absent if it unwinds to the caller
#defined handler/2.          % handler(Catchswitch, Block)
#defined in_pad/2.           % in_pad(Node, Pad): the pad that it names as the one around it, or -1 for none
#defined relocates/2.        % relocates(Node, Token): a call of llvm.experimental.gc.relocate
#defined outside_funclets/1. % outside_funclets(Node): an Objective-C intrinsic with no "funclet" operand

pad(Node) :- opcode(Node, ("landingpad"; "catchswitch"; "catchpad"; "cleanuppad")).
pad_of(Block, Pad) :- pad(Pad), at(Pad, Block).

%! pad-first
% An exception pad comes first in its block, after the phis, and that block is not the entry.

message(late_pad(pad, block), "{pad} has to come first in {block}, after its phis").
violation("pad-first", late_pad(Pad, Block)) :- pad(Pad), position(Pad, Block, Index), not open_at(Block, Index).

message(entry_pad(pad, block), "the pad {pad} stands in the entry block {block}, where no exception can arrive").
violation("pad-first", entry_pad(Pad, Block)) :- pad_of(Block, Pad), entry(Block).

%! pad-edges
% The edges that carry an exception are exactly those that lead to a pad. A landingpad is reached from
% invokes only, and a catchpad from its own catchswitch only. If the garbage collector relocates
% pointers at a landingpad, a single invoke leads there.

throws_to(Node, Block) :- unwinds_to(Node, Block).
throws_to(Node, Block) :- handler(Node, Block).
throwing_edge(From, To) :- throws_to(Node, To), at(Node, From).

message(missing_pad(node, block), "{node} sends an exception to {block}, which has no pad to receive it").
note(missing_pad, block, "{block} is here").
violation("pad-edges", missing_pad(Node, Block)) :- throws_to(Node, Block), not pad_of(Block, _).

enters_pad(From, To, Pad) :- pad_of(To, Pad), branch(From, To).
invoke_returns_to(From, To) :- opcode(Invoke, "invoke"), at(Invoke, From), target(From, 0, To).

message(plain_edge_to_pad(branch_of(from), to, pad),
    "{from} leads to {to} without an exception, but {to} holds the pad {pad}").
note(plain_edge_to_pad, pad, "{pad} is here").
violation("pad-edges", plain_edge_to_pad(From, To, Pad)) :- enters_pad(From, To, Pad), not throwing_edge(From, To).
violation("pad-edges", plain_edge_to_pad(From, To, Pad)) :- enters_pad(From, To, Pad), invoke_returns_to(From, To).

unwinds_into(Node, Pad) :- unwinds_to(Node, Block), pad_of(Block, Pad).
handled_by(Switch, Pad) :- handler(Switch, Block), pad_of(Block, Pad).
own_catchpad(Switch, Pad) :- opcode(Pad, "catchpad"), in_pad(Pad, Switch).

message(wrong_pad(node, pad), "{node} sends an exception to {pad}, a kind of pad that it may not lead to").
note(wrong_pad, pad, "{pad} is here").
violation("pad-edges", wrong_pad(Node, Pad)) :- unwinds_into(Node, Pad), opcode(Pad, "catchpad").
violation("pad-edges", wrong_pad(Node, Pad)) :-
    unwinds_into(Node, Pad), opcode(Pad, "landingpad"), not opcode(Node, "invoke").

message(foreign_handler(switch, pad),
    "{switch} names a handler that opens with {pad}, which is not one of its catchpads").
note(foreign_handler, pad, "{pad} is here").
violation("pad-edges", foreign_handler(Switch, Pad)) :- handled_by(Switch, Pad), not own_catchpad(Switch, Pad).

message(shared_safepoint_pad(node, pad), "{node} relocates at {pad}, so exactly one invoke has to lead there").
note(shared_safepoint_pad, pad, "{pad} is here").
violation("pad-edges", shared_safepoint_pad(Node, Pad)) :-
    relocates(Node, Pad), pad(Pad), #count { Invoke : unwinds_into(Invoke, Pad) } != 1.

%! funclet-unwinding
% An exception leaves any number of the funclets around it, and then enters exactly one pad. All
% exceptions that leave a funclet go to the same place, and following them never leads round in a ring.

% The pad that receives the exception, and the pad around that one. For the caller, both are -1.
received(Node, Pad, Outer) :- unwinds_into(Node, Pad), opcode(Pad, ("catchswitch"; "cleanuppad")), in_pad(Pad, Outer).
received(Node, -1, -1) :- opcode(Node, ("catchswitch"; "cleanupret")), not unwinds_to(Node, _).

% The exception passes outward through the pads around it, until it is level with the one that receives it.
passes(Switch, Switch) :- received(Switch, _, _), opcode(Switch, "catchswitch").
passes(Node, Pad) :- received(Node, _, _), in_pad(Node, Pad), not opcode(Node, "catchswitch").
passes(Node, Outer) :- leaves_pad(Node, Pad), in_pad(Pad, Outer).
leaves_pad(Node, Pad) :- passes(Node, Pad), pad(Pad), not received(Node, _, Pad).

message(enters_two_pads(node, pad, outer), "{node} unwinds to {pad}, which lies in {outer}, from outside {outer}").
note(enters_two_pads, pad, "{pad} is here").
violation("funclet-unwinding", enters_two_pads(Node, Pad, Outer)) :-
    received(Node, Pad, Outer), pad(Outer), passes(Node, -1), not passes(Node, Outer).

message(catches_itself(node, pad), "{node} unwinds to {pad} from inside {pad}").
violation("funclet-unwinding", catches_itself(Node, Pad)) :- received(Node, Pad, _), leaves_pad(Node, Pad).

message(cleanup_not_left(node, pad, cleanup), "{node} ends {cleanup}, but unwinds to {pad}, which lies inside it").
violation("funclet-unwinding", cleanup_not_left(Node, Pad, Cleanup)) :-
    opcode(Node, "cleanupret"), in_pad(Node, Cleanup), pad(Cleanup), received(Node, Pad, Cleanup).

% A catchswitch speaks for all that is inside it. If it names the caller, that may mean that it never unwinds.
speaks_for(Node, Pad) :- leaves_pad(Node, Pad), in_pad(Node, Pad), not maybe_never(Node).
speaks_for(Switch, Switch) :- leaves_pad(Switch, Switch).
speaks_for(Node, Outer) :- speaks_outward(Node, Pad), in_pad(Pad, Outer), leaves_pad(Node, Outer).
speaks_outward(Node, Pad) :- speaks_for(Node, Pad), not opcode(Pad, "catchswitch").
maybe_never(Switch) :- opcode(Switch, "catchswitch"), not unwinds_to(Switch, _).

pad_unwinds(Pad, To, Node) :- speaks_for(Node, Pad), received(Node, To, _).
pad_target(Pad, To) :- pad_unwinds(Pad, To, _).
torn_pad(Pad) :- pad_target(Pad, One), pad_target(Pad, Other), One < Other.

message(two_unwind_targets(node, other, pad), "{node} and {other} both unwind out of {pad}, but to different places").
note(two_unwind_targets, other, "{other} is here").
violation("funclet-unwinding", two_unwind_targets(Node, Other, Pad)) :-
    torn_pad(Pad), pad_unwinds(Pad, To, Node), pad_unwinds(Pad, Elsewhere, Other), Elsewhere < To.

next_sibling(Pad, Next) :- pad_target(Pad, Next), in_pad(Pad, Outer), in_pad(Next, Outer), Next != Pad.
unwinding_ends(Pad) :- next_sibling(_, Pad), not next_sibling(Pad, _).
unwinding_ends(Pad) :- next_sibling(Pad, Next), unwinding_ends(Next).

message(pads_in_a_ring(pad, next), "{pad} unwinds to {next}, and from there the pads pass an exception round for ever").
note(pads_in_a_ring, next, "{next} is here").
violation("funclet-unwinding", pads_in_a_ring(Pad, Next)) :- next_sibling(Pad, Next), not unwinding_ends(Next).

%! funclet-operand
% Inside a funclet, an Objective-C intrinsic names that funclet in a "funclet" operand. It becomes a call of
% the runtime, and the back end takes a call without that operand for unreachable.

returns_from_catch(Block, Outer) :-
    opcode(Node, "catchret"), at(Node, Block), in_pad(Node, Catch), in_pad(Catch, Switch), in_pad(Switch, Outer).

in_funclet(Block, Pad) :- outside_funclets(_), pad_of(Block, Pad), in_pad(Pad, _), reachable(Block).
in_funclet(To, Pad) :- in_funclet(From, Pad), branch(From, To), not pad_of(To, _), not returns_from_catch(From, _).
in_funclet(To, Outer) :- in_funclet(From, _), returns_from_catch(From, Outer), pad(Outer), branch(From, To).

message(unnamed_funclet(node, pad), "{node} stands in the funclet of {pad}, but has no funclet operand").
note(unnamed_funclet, pad, "the funclet begins here").
violation("funclet-operand", unnamed_funclet(Node, Pad)) :-
    outside_funclets(Node), at(Node, Block), in_funclet(Block, Pad).
