% When a node with effects can leave its place. `solve` applies these rules to its result: to what `--unpin` freed,
% and to what the input itself ties below a block.
%
% A barrier is a node that others may have to keep their order against: a write, a call, a check. The alias analysis
% says only what it can prove, so a fact that it leaves out makes the rules stricter. A copy is judged as if it had
% moved from where its original stood.

#defined movable/1.         % movable(Node): it has effects, and may have left its place
#defined was/3.             % was(Node, Block, Index): in the given schedule
#defined barrier/1.        % barrier(Node)
#defined may_stop/1.        % may_stop(Barrier): it may throw, end the program or never return
#defined may_free/1.        % may_free(Barrier)
#defined needs_no_memory/1. % needs_no_memory(Node)
#defined untouched/2.       % untouched(Node, Barrier): neither writes memory that the other uses
#defined cannot_trap/1.     % cannot_trap(Node): its address is valid in any block above its own, or the input says so
#defined cannot_dangle/1.   % cannot_dangle(Node): nothing can free what it reads, or the input says so
#defined retreats/2.        % retreats(From, To): an edge that goes back in reverse post-order. Each cycle has one
#defined ends/1.            % ends(Header): its loop has to make progress, and can make none but by ending

% ---- Which way a node went ----

% freed(Node): it no longer stands where it did.
freed(Node) :- changed_block(Node, _, _).
freed(Node) :- passed(Node, _, _).

changed_block(Node, From, To) :- movable(Node), was(Node, From, _), at(Node, To), From != To.
asked(From, To) :- changed_block(_, From, To).
asked(To, From) :- changed_block(_, From, To).

% went(Node, Direction, Upper, Lower)
went(Node, up, To, From) :- changed_block(Node, From, To), dominates(To, From).
went(Node, down, From, To) :- changed_block(Node, From, To), dominates(From, To).

% ---- What it passed ----

% The block can run after Upper, and before a run of Lower that follows with no new run of Upper.
on_the_way(Upper, Lower, Block) :- went(_, _, Upper, Lower), branch(Block, Lower), reachable(Block), Block != Upper.
on_the_way(Upper, Lower, Block) :- on_the_way(Upper, Lower, Next), branch(Block, Next), reachable(Block), Block != Upper.

barrier_was(Barrier, Block, Index) :- barrier(Barrier), was(Barrier, Block, Index).
barrier_is(Barrier, Block, Index) :- barrier(Barrier), position(Barrier, Block, Index).
holds(Block, Barrier) :- barrier_was(Barrier, Block, _).
holds(Block, Barrier) :- barrier_is(Barrier, Block, _).

% Among the barriers of its old block and of its new one: on which side of the node each stands.
old_side(Node, Barrier, up) :- movable(Node), was(Node, Block, Index), barrier_was(Barrier, Block, Other), Other < Index.
old_side(Node, Barrier, down) :- movable(Node), was(Node, Block, Index), barrier_was(Barrier, Block, Other), Other > Index.
new_side(Node, Barrier, up) :- movable(Node), position(Node, Block, Index), barrier_is(Barrier, Block, Other), Other < Index.
new_side(Node, Barrier, down) :- movable(Node), position(Node, Block, Index), barrier_is(Barrier, Block, Other), Other > Index.

opposite(up, down; down, up).

passed(Node, Barrier, Direction) :-
    went(Node, Direction, Upper, Lower), on_the_way(Upper, Lower, Block), holds(Block, Barrier).
passed(Node, Barrier, Direction) :- went(Node, Direction, _, _), old_side(Node, Barrier, Direction).
passed(Node, Barrier, Direction) :- went(Node, Direction, _, _), new_side(Node, Barrier, Back), opposite(Direction, Back).
passed(Node, Barrier, Direction) :- old_side(Node, Barrier, Direction), new_side(Node, Barrier, Back), opposite(Direction, Back).

%! memory-unchanged
% A read that `solve` moved finds what it found before: it passes nothing that may write its memory, on any
% path between its old place and its new one, and it does not sink below something that may free that memory.
% A write that moved passes no read or pinned write.

message(passed_write(node, barrier), "{node} has passed {barrier}, and one may write memory that the other uses").
note(passed_write, barrier, "{barrier} is here").
violation("memory-unchanged", passed_write(Node, Barrier)) :-
    passed(Node, Barrier, _), not needs_no_memory(Node), not untouched(Node, Barrier).

message(passed_free(node, barrier), "{node} has sunk below {barrier}, which may free what it reads").
note(passed_free, barrier, "{barrier} is here").
violation("memory-unchanged", passed_free(Node, Barrier)) :-
    passed(Node, Barrier, down), may_free(Barrier), not needs_no_memory(Node), not cannot_dangle(Node).

%! no-new-path
% What `--unpin` moved runs only where it has run already or is sure to, unless it cannot trap. So it may sink to
% any block that its own dominates. It may rise to a dominator from which no path leaves the function, goes round a
% loop that may never end, or meets a call that may not return, before it comes to the old place.

message(went_sideways(node, from, to), "{node} moved from {from} to {to}, and neither dominates the other").
violation("no-new-path", went_sideways(Node, From, To)) :- changed_block(Node, From, To), not went(Node, _, _, _).

% Control can get from Upper to the block without entering Lower.
short_of(Upper, Lower, Upper) :- went(Node, up, Upper, Lower), not cannot_trap(Node).
short_of(Upper, Lower, Next) :- short_of(Upper, Lower, Block), branch(Block, Next), Next != Lower.

may_miss(Upper, Lower) :- short_of(Upper, Lower, Block), not branch(Block, _).
may_miss(Upper, Lower) :- short_of(Upper, Lower, Block), retreats(Block, Header), not ends(Header).

% In a loop around Upper, control comes back with other values.
asked(Header, Upper) :- short_of(Upper, _, Block), retreats(Block, Header).
may_miss(Upper, Lower) :- short_of(Upper, Lower, Block), retreats(Block, Header), dominates(Header, Upper).

message(rose_above_guard(node, from, to), "{node} may trap, and moved from {from} to {to}, which does not always lead there").
violation("no-new-path", rose_above_guard(Node, Lower, Upper)) :-
    went(Node, up, Upper, Lower), may_miss(Upper, Lower), not cannot_trap(Node).

% Of the barriers that it rose above, only those count that can run before it first did.
first_passed(Node, Barrier) :-
    went(Node, up, Upper, Lower), short_of(Upper, Lower, Block), Block != Upper, holds(Block, Barrier).
first_passed(Node, Barrier) :- passed(Node, Barrier, up), old_side(Node, Barrier, up).
first_passed(Node, Barrier) :- passed(Node, Barrier, up), new_side(Node, Barrier, down).

message(rose_above_stop(node, barrier), "{node} may trap, and has risen above {barrier}, which may not return").
note(rose_above_stop, barrier, "{barrier} is here").
violation("no-new-path", rose_above_stop(Node, Barrier)) :-
    first_passed(Node, Barrier), may_stop(Barrier), not cannot_trap(Node).
