% What LLVM's machine verifier asks of the placement of instructions, beyond the common rules. Those already cover
% phis, and each virtual register that has one definition. A register is a string, such as "$eax" or "%3".

applies_to(mir).

% The last argument of a read says what last happened to the register in the reader's block, and By did that:
% "defined", "killed", "dead" or "clobbered". By is the block itself for a live-in, and for "absent".
#defined physical_read/4.      % physical_read(Node, Register, By, How): reserved registers are left out
#defined virtual_read/4.       % virtual_read(Node, Register, By, How): for those with flags or several definitions
#defined phi_read/3.           % phi_read(Phi, Register, Predecessor): likewise
#defined names_wider/2.        % names_wider(Node, Register): an implicit operand of Node holds the whole register
#defined never_defined/2.      % never_defined(Node, Register): Node reads a virtual register that nothing defines
#defined early_entry_read/2.   % early_entry_read(Node, Definition): Node is in the entry block, and not below Definition
#defined is_value/2.           % is_value(Entry, Register): it has one live definition, which dominance.lp checks
#defined redefines/3.          % redefines(Node, Register, First): in a function that says it is in SSA form
#defined kills/3.              % kills(Node, Register, Block): the last kill of a virtual register in the block
#defined leaves_defined/2.     % leaves_defined(Block, Register): a virtual or status register is live at its end
#defined live_in/3.            % live_in(Block, Register, "status" | "among phis"): the latter is allocatable
#defined entered_sideways/1.   % entered_sideways(Block): a landing pad, or a target of inline assembly
#defined machine_terminator/1. % machine_terminator(Node): a block may have several, or none
#defined plain_exit/1.         % plain_exit(Block): its terminators are direct branches, one conditional at most
#defined jumps/3.              % jumps(Node, Block, To): a direct branch that can run
#defined falls_through/1.      % falls_through(Block): a plain exit with no unconditional branch
#defined dead_branch/2.        % dead_branch(Node, Unconditional): the last terminator follows an unconditional branch
#defined tolerated/1.          % tolerated(Node): this target's verifier does not check that branch
#defined repeats_successor/2.  % repeats_successor(Block, To)
#defined returns_from/2.       % returns_from(Block, Node)
#defined opens_frame/2.        % opens_frame(Node, "size"): it begins the sequence of a call
#defined closes_frame/2.       % closes_frame(Node, "size")
#defined next_frame_step/2.    % next_frame_step(Previous, Node): among those two kinds; the first follows its block
#defined last_frame_step/2.    % last_frame_step(Block, Node)
#defined stated_frame/2.       % stated_frame(Block, "size"): its call-frame-size

% Blocks may stand in any order, as long as each falls through to the right one.
any_layout.

% ---- Physical registers ----

%! register-live
% An instruction reads a physical register only while some part of it is live: from a definition or the
% block's live-in list, until an operand marks it `killed` or a call's mask clobbers it. A definition that
% is marked `dead` does not count. Reserved registers may be read anywhere.

unlive_read(Node, Register, By, How) :-
    physical_read(Node, Register, By, How), How != "defined", not names_wider(Node, Register).

message(absent_register(node, register, block),
    "{node} reads {register}, which is neither live into {block} nor defined earlier in it").
violation("register-live", absent_register(Node, Register, Block)) :- unlive_read(Node, Register, Block, "absent").

message(killed_register(node, register, killer), "{node} reads {register} after {killer} has killed it").
note(killed_register, killer, "it is marked `killed` here").
violation("register-live", killed_register(Node, Register, Killer)) :- unlive_read(Node, Register, Killer, "killed").

message(dead_register(node, register, writer), "{node} reads {register} after {writer} has overwritten it with a dead value").
note(dead_register, writer, "it is marked `dead` here").
violation("register-live", dead_register(Node, Register, Writer)) :- unlive_read(Node, Register, Writer, "dead").

message(clobbered_register(node, register, call), "{node} reads {register}, which {call} does not preserve").
note(clobbered_register, call, "the call is here").
violation("register-live", clobbered_register(Node, Register, Call)) :- unlive_read(Node, Register, Call, "clobbered").

%! live-ins
% A status register, such as the flags, that is live into a block is live at the end of each predecessor.
% While a function has phis, only its entry, its landing pads and the targets of inline assembly have
% allocatable live-ins.

message(status_not_passed(block, register, pred), "{register} is live into {block}, but not at the end of {pred}").
note(status_not_passed, pred, "{pred} begins here").
violation("live-ins", status_not_passed(Block, Register, Pred)) :-
    live_in(Block, Register, "status"), branch(Pred, Block), not leaves_defined(Pred, Register).

message(early_live_in(block, register), "{register} is live into {block}, though the function still has phis").
violation("live-ins", early_live_in(Block, Register)) :-
    live_in(Block, Register, "among phis"), not entry(Block), not entered_sideways(Block).

% ---- Virtual registers ----
% Several functions may be checked at once, and each has its own "%3". So a register is always paired with a block.

% The reader takes the register from the blocks before its own.
reads_from_above(Node, Register, Block) :- virtual_read(Node, Register, Block, "absent").
reads_from_above(Node, Register, Block) :- virtual_read(Node, Register, _, "dead"), at(Node, Block).

wanted_from(Pred, Register) :- reads_from_above(_, Register, Block), branch(Pred, Block).
wanted_from(Pred, Register) :- phi_read(_, Register, Pred).
wanted_from(Pred, Register) :- passes_through(Block, Register), branch(Pred, Block).

passes_through(Block, Register) :- wanted_from(Block, Register), not leaves_defined(Block, Register).

% Where dominance already reports a value's early use, once is enough.
undefined_after(Block, Register) :- passes_through(Block, Register), entry(Block), not is_value(Block, Register).
undefined_after(Block, Register) :- undefined_after(Pred, Register), branch(Pred, Block), passes_through(Block, Register).

message(undefined_on_a_path(node, register, pred), "{node} reads {register}, which is not defined on every path through {pred}").
violation("use-before-def", undefined_on_a_path(Node, Register, Pred)) :-
    undefined_after(Pred, Register), branch(Pred, Block), reads_from_above(Node, Register, Block).

message(undefined_for_phi(phi, register, pred), "{phi} takes {register} from {pred}, where it is not defined on every path").
violation("phi-input-dominates", undefined_for_phi(Phi, Register, Pred)) :-
    undefined_after(Pred, Register), phi_read(Phi, Register, Pred).

message(undefined_everywhere(node, register), "{node} reads {register}, which nothing defines").
violation("use-before-def", undefined_everywhere(Node, Register)) :- never_defined(Node, Register).

%! use-after-kill
% No path leads from an operand that marks a virtual register `killed` to a read of it, unless the
% register is defined again on the way.

message(read_after_kill(node, register, killer), "{node} reads {register} after {killer} has killed it").
note(read_after_kill, killer, "it is marked `killed` here").
violation("use-after-kill", read_after_kill(Node, Register, Killer)) :- virtual_read(Node, Register, Killer, "killed").

message(killed_too_soon(killer, register, block), "{killer} kills {register}, which is still needed after {block}").
violation("use-after-kill", killed_too_soon(Killer, Register, Block)) :-
    kills(Killer, Register, Block), passes_through(Block, Register).

%! undefined-in-entry
% The entry block reads a virtual register only after it has defined it. Code that does not is wrong, but LLVM's
% machine verifier overlooks this in the entry block, so it is a warning.

message(early_in_entry(node, definition), "{node} uses {definition} in the entry block, before it is defined").
note(early_in_entry, definition, "{definition} is defined here").
warning("undefined-in-entry", early_in_entry(Node, Definition)) :- early_entry_read(Node, Definition).

message(unset_in_entry(node, register), "{node} reads {register}, which has no value yet").
warning("undefined-in-entry", unset_in_entry(Node, Register)) :-
    reads_from_above(Node, Register, Block), entry(Block), not is_value(Block, Register).

%! single-definition
% In a function that says `isSSA: true`, each virtual register has one definition.

message(second_definition(node, register, first), "{node} defines {register} again, though the function is in SSA form").
note(second_definition, first, "it is first defined here").
violation("single-definition", second_definition(Node, Register, First)) :- redefines(Node, Register, First).

% ---- The two ends of a block ----

debug_before(Marker, Block, Index + 1) :- marker(Marker), position(Marker, Block, Index), open_at(Block, Index).

message(debug_before_phi(marker, phi), "{marker} stands before the phi {phi}, but phis have to open their block").
violation("phi-first", debug_before_phi(Marker, Phi)) :-
    debug_before(Marker, Block, Index), position(Phi, Block, Index), phi(Phi).

after_terminator(Terminator, Block, Index + 1) :- machine_terminator(Terminator), position(Terminator, Block, Index).

message(among_terminators(node, terminator, block),
    "{node} stands after {terminator}, but only terminators may follow a terminator of {block}").
note(among_terminators, terminator, "{terminator} is here").
violation("terminator-last", among_terminators(Node, Terminator, Block)) :-
    after_terminator(Terminator, Block, Index), position(Node, Block, Index), not machine_terminator(Node).

%! successors-match
% A block's successors are the targets of its branches, and the next block in the layout if it can fall
% through. A conditional branch that ends a block has a successor to fall through to. No branch follows
% an unconditional one. Where the target's verifier overlooks a branch, its fault is a warning.

falls_at(Block, Index + 1) :- falls_through(Block), laid_out(Block, Index).
falls_to(Block, Next) :- falls_at(Block, Index), laid_out(Next, Index), branch(Block, Next).

goes_to(Block, To) :- jumps(_, Block, To).
goes_to(Block, To) :- falls_to(Block, To).

message(unlisted_target(node, to, block), "{node} branches to {to}, which is not a successor of {block}").
violation("successors-match", unlisted_target(Node, To, Block)) :-
    jumps(Node, Block, To), not branch(Block, To), not tolerated(Node).
warning("successors-match", unlisted_target(Node, To, Block)) :- jumps(Node, Block, To), not branch(Block, To), tolerated(Node).

message(unreached_successor(block, to), "{block} has the successor {to}, but neither branches nor falls through to it").
note(unreached_successor, to, "{to} is here").
violation("successors-match", unreached_successor(Block, To)) :-
    plain_exit(Block), branch(Block, To), not goes_to(Block, To), not entered_sideways(To).

message(false_fallthrough(node, block), "if {node} is not taken, {block} falls through to none of its successors").
violation("successors-match", false_fallthrough(Node, Block)) :-
    falls_through(Block), jumps(Node, Block, _), terminator(Node), not falls_to(Block, _).

message(repeated_successor(block, to), "{block} lists the successor {to} twice").
violation("successors-match", repeated_successor(Block, To)) :- repeats_successor(Block, To).

message(unreachable_branch(node, unconditional), "{node} can never run, as it follows {unconditional}").
violation("successors-match", unreachable_branch(Node, Before)) :- dead_branch(Node, Before), not tolerated(Node).
warning("successors-match", unreachable_branch(Node, Before)) :- dead_branch(Node, Before), tolerated(Node).

% ---- The frames of calls ----

%! call-frames
% The instructions that open and close the frame of a call alternate on every path, and agree on its size.
% All paths into a block agree on whether a frame is open, and none is open at a return.

% frame_after(Step, State): the state is "closed", or the size of the open frame. A block stands for its own start.
frame_after(Block, "closed") :- entry(Block).
frame_after(Node, Size) :- opens_frame(Node, Size), at(Node, Block), reachable(Block).
frame_after(Node, "closed") :- closes_frame(Node, _), at(Node, Block), reachable(Block).
frame_after(Block, State) :- frame_at_end(Pred, State), branch(Pred, Block).

frame_at_end(Block, State) :- last_frame_step(Block, Node), frame_after(Node, State).
frame_at_end(Block, State) :- block(Block), frame_after(Block, State), not last_frame_step(Block, _).

frame_before(Node, State) :- next_frame_step(Previous, Node), frame_after(Previous, State).
open_into(Block, Size) :- block(Block), frame_after(Block, Size), Size != "closed".

message(nested_frame(node), "{node} opens the frame of a call while another is open").
violation("call-frames", nested_frame(Node)) :- opens_frame(Node, _), frame_before(Node, State), State != "closed".

message(unopened_frame(node), "{node} closes the frame of a call, but none is open").
violation("call-frames", unopened_frame(Node)) :- closes_frame(Node, _), frame_before(Node, "closed").

message(resized_frame(node, size, open), "{node} closes a frame of {size} bytes, but the open one has {open}").
violation("call-frames", resized_frame(Node, Size, Open)) :-
    closes_frame(Node, Size), frame_before(Node, Open), Open != "closed", Open != Size.

message(frame_on_some_paths(block), "the frame of a call is open on some paths into {block}, and not on others").
violation("call-frames", frame_on_some_paths(Block)) :- open_into(Block, _), frame_after(Block, "closed").

message(unstated_frame(block, size), "a frame of {size} bytes is open on entry to {block}, which has another call-frame-size").
violation("call-frames", unstated_frame(Block, Size)) :- open_into(Block, Size), Size != "0", not stated_frame(Block, Size).

message(overstated_frame(block, size), "{block} has a call-frame-size of {size}, but no such frame is open there").
violation("call-frames", overstated_frame(Block, Size)) :-
    stated_frame(Block, Size), Size != "0", reachable(Block), not open_into(Block, Size).

message(open_at_return(node), "{node} returns while the frame of a call is open").
violation("call-frames", open_at_return(Node)) :- returns_from(Block, Node), frame_at_end(Block, State), State != "closed".
