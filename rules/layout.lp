% The order of blocks in the file, and the edges that an IR forbids.
%
% This file also derives precedes(Earlier, Later): the pairs of blocks that the search for a layout has to
% keep in that order.

%! block-order
% Each reachable block comes after its dominators, so that one pass through the file meets each
% definition before its uses. The first block is the entry. LLVM does not ask for this.

#defined any_layout/0. % the IR does not ask for this, though a layout that declsched chooses keeps to it

precedes(Above, Block) :- immediately_dominates(Above, Block).

message(before_dominator(block, dominator), "{block} is laid out before {dominator}, which dominates it").
note(before_dominator, dominator, "{dominator} is here").
violation("block-order", before_dominator(Block, Above)) :-
    not any_layout, immediately_dominates(Above, Block),
    laid_out(Block, Index), laid_out(Above, Other), Index < Other.

% SPIR-V wants each definition to stand before its uses in the file. In reachable code the rule above sees to
% that. Unreachable code has no dominators, so it needs a rule of its own.
dead_use(User, Value, Home, Block) :- definitions_first, crosses(User, Value, Home, Block), not reachable(Block).

precedes(Home, Block) :- dead_use(_, _, Home, Block).

message(early_dead_use(user, value, block),
    "{user} uses {value} before it is defined in the file; that {block} is unreachable does not excuse it").
note(early_dead_use, value, "{value} is defined here").
violation("use-before-def", early_dead_use(User, Value, Block)) :-
    dead_use(User, Value, Home, Block),
    laid_out(Block, Index), laid_out(Home, Other), Index < Other.

%! rpo-forward-edges
% In V8, only the back edge of a loop leads to an earlier block.

#defined contiguous_loops/0.

asked(To, From) :- contiguous_loops, branch(From, To).
forward(From, To) :- contiguous_loops, branch(From, To), reachable(From), not dominates(To, From).

precedes(From, To) :- forward(From, To).

message(backward_edge(branch_of(from), to),
    "{from} leads to {to}, which is laid out earlier and is no loop header above it").
violation("rpo-forward-edges", backward_edge(From, To)) :-
    forward(From, To), laid_out(From, Index), laid_out(To, Other), Other < Index.

%! loop-contiguous
% In V8, a loop is one unbroken run of blocks, with its header first. The register allocator relies on it.

within(Block, Header) :- contiguous_loops, in_loop(Block, Header).
within(Block, Outer) :- within(Block, Header), outer_loop(Header, Outer).

loop_latch(Header, From) :- within(From, Header), branch(From, Header).
loop_left_for(Header, To) :- within(From, Header), branch(From, To), forward(From, To), not within(To, Header).
precedes(Latch, To) :- loop_latch(Header, Latch), loop_left_for(Header, To).

% Just before each block of a loop, other than its header, there has to be another block of that loop.
resumes(Header, Index - 1) :- within(Block, Header), Block != Header, laid_out(Block, Index).

message(broken_loop(stranger, header),
    "{stranger} is no part of the loop at {header}, but is laid out among its blocks").
note(broken_loop, header, "the loop begins here").
violation("loop-contiguous", broken_loop(Stranger, Header)) :-
    resumes(Header, Index), laid_out(Stranger, Index), not within(Stranger, Header).

%! entry-not-targeted
% In SPIR-V and LLVM, nothing branches to a function's first block.

message(targeted_entry(branch_of(from), block), "{from} branches to the entry block {block}").
violation("entry-not-targeted", targeted_entry(From, Block)) :- closed_entry, branch(From, Block), entry(Block).

%! distinct-targets
% From SPIR-V 1.6, and under maximal reconvergence, a conditional branch has two different targets.

message(same_targets(branch_of(block), target), "both ways out of {block} lead to {target}").
violation("distinct-targets", same_targets(Block, To)) :-
    distinct_targets, target(Block, 0, To), target(Block, 1, To), not switch(Block).
