% The order of blocks in the file, and the edges that an IR forbids.
%
% Derives: precedes(Earlier, Later), which the layout encoding has to keep.

%! block-order
% Each reachable block comes after its dominators, so that one pass through the file meets each
% definition before its uses. The first block is the entry.

precedes(Above, Block) :- immediately_dominates(Above, Block).

message(before_dominator(block, dominator), "{block} is laid out before {dominator}, which dominates it").
note(before_dominator, dominator, "{dominator} is here").
violation("block-order", before_dominator(Block, Above)) :-
    immediately_dominates(Above, Block),
    laid_out(Block, Index), laid_out(Above, Other), Index < Other.

% Dead code has no dominators, so where the IR wants definitions first, that is a rule of its own.
dead_use(User, Value, Home, Block) :- definitions_first, crosses(User, Value, Home, Block), not reachable(Block).

precedes(Home, Block) :- dead_use(_, _, Home, Block).

message(early_dead_use(user, value, block),
    "{user} uses {value} before it is defined in the file; that {block} is unreachable does not excuse it").
note(early_dead_use, value, "{value} is defined here").
violation("use-before-def", early_dead_use(User, Value, Block)) :-
    dead_use(User, Value, Home, Block),
    laid_out(Block, Index), laid_out(Home, Other), Index < Other.

%! entry-not-targeted
% In SPIR-V, nothing branches to a function's first block.

message(targeted_entry(branch_of(from), block), "{from} branches to the entry block {block}").
violation("entry-not-targeted", targeted_entry(From, Block)) :- closed_entry, branch(From, Block), entry(Block).

%! distinct-targets
% From SPIR-V 1.6, and under maximal reconvergence, a conditional branch has two different targets.

message(same_targets(branch_of(block), target), "both ways out of {block} lead to {target}").
violation("distinct-targets", same_targets(Block, To)) :-
    distinct_targets, target(Block, 0, To), target(Block, 1, To), not switch(Block).
