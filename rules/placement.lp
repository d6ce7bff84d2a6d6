% Which blocks a node may stand in, apart from what its inputs and its users ask. That is in dominance.lp.

%! placed-once
% A schedule lists every node exactly once.

message(left_out(node), "{node} is in no block of the schedule").
violation("placed-once", left_out(Node)) :- node(Node), not at(Node, _).

message(repeated(node, block, other), "{node} is listed in {block}, and again in {other}").
violation("placed-once", repeated(Node, Block, Other)) :-
    position(Node, Block, Index),
    position(Node, Other, OtherIndex),
    (Block, Index) < (Other, OtherIndex).

%! pinned
% A pinned node stays in its block. Phis and terminators are pinned by their nature; loads, stores,
% calls and divisions because elsewhere they would run on other paths.

message(left_pin(node, pin, block), "{node} is pinned to {pin}, but stands in {block}").
violation("pinned", left_pin(Node, Pin, Block)) :- pinned(Node, Pin), at(Node, Block), Block != Pin.

%! entry-block-only
% An instruction that speaks of the function as a whole stands in the entry block. In SPIR-V that is
% DebugFunctionDefinition. In LLVM it is the entry token of convergence control, and llvm.localescape
% with the allocas that it names.

message(outside_entry(node, block), "{node} has to stand in the entry block, but stands in {block}").
violation("entry-block-only", outside_entry(Node, Block)) :- entry_only(Node), at(Node, Block), not entry(Block).

%! module-level-only
% In SPIR-V, types, constants, decorations, global variables and the debug descriptions of all these
% stand ahead of the functions, never in a block.

message(inside_function(node, block), "{node} belongs ahead of the module's functions, but stands in {block}").
violation("module-level-only", inside_function(Node, Block)) :- module_level(Node), at(Node, Block).

%! below-control
% A node that is tied below a block runs only after control has passed through that block.
% This is how a division stays under the test of its divisor and can still move.

asked(Guard, Block) :- below(Node, Guard), at(Node, Block).

message(above_guard(node, guard, block), "{node} has to stay below {guard}, which does not dominate {block}").
detour(above_guard, block, guard).
violation("below-control", above_guard(Node, Guard, Block)) :-
    below(Node, Guard), at(Node, Block),
    reachable(Block), not dominates(Guard, Block).

%! allowed-blocks
% A node that comes with a list of blocks stands in one of them. This is how a load or a division is
% set free: the list holds the blocks where it reads the same memory and cannot newly trap.

message(outside_allowed(node, block), "{node} stands in {block}, where it might read other memory or newly trap").
violation("allowed-blocks", outside_allowed(Node, Block)) :- confined(Node), at(Node, Block), not allowed(Node, Block).

%! write-not-sunk-into-loop
% A write that is tied below a block may not move into a loop that does not contain that block.
% Dominance alone would allow the move, but the write would then happen on every trip instead of once.

loop_around(Guard, Header) :- below(Node, Guard), effect(Node, writes), in_loop(Guard, Header).
loop_around(Guard, Outer) :- loop_around(Guard, Header), outer_loop(Header, Outer).

message(repeated_write(node, guard, header),
    "{node} writes once for each run of {guard}, but would repeat in the loop at {header}").
violation("write-not-sunk-into-loop", repeated_write(Node, Guard, Header)) :-
    below(Node, Guard), effect(Node, writes), not pinned(Node, _),
    at(Node, Block), in_loop(Block, Header), not loop_around(Guard, Header).
