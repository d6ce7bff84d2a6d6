% Which construct each block belongs to (SPIR-V specification, 2.11, "Structured Control Flow").
%
% The structural graph has the branches, and an edge from each header to its merge block and its
% continue target. "Structurally dominates" is dominance in that graph. The specification makes a
% construct of the blocks that its header structurally dominates and its merge block does not.
%
% These rules work out only the innermost construct of each block, by walking down the structural dominator
% tree. The children of a header are inside the construct that it heads. The exception is its merge block,
% which is back in the construct around the header. The children of any other block are where that block is.
%
% So inside(Block, selection(H)) says that H structurally dominates Block, that H's merge block does not,
% and that no construct nested in H's holds Block.
%
% A construct is selection(Header), loop(Header), continue(Header) or body(Entry), the function itself.

applies_to(structured).

#defined structural_parent/2. % structural_parent(Block, Above): its immediate structural dominator
#defined maximal_reconvergence/0.

continue_target(Header, Target) :- loop_merge(Header, _, Target), Target != Header.

heads(Header, loop(Header)) :- loop_header(Header).
heads(Header, selection(Header)) :- selection_merge(Header, _), not loop_header(Header).

% Block is the merge block or the continue target of its parent in the tree.
declared(Block) :- merge(Header, Block), structural_parent(Block, Header).
declared(Block) :- continue_target(Header, Block), structural_parent(Block, Header).

% A header counts as outside the construct that it heads.
inside(Entry, body(Entry)) :- entry(Entry).
inside(Block, Construct) :- structural_parent(Block, Above), ends_in(Above, Construct), not declared(Block).
inside(Target, continue(Header)) :- continue_target(Header, Target), structural_parent(Target, Header).
inside(Merge, Construct) :-
    merge(Header, Merge), structural_parent(Merge, Header), not continue_target(Header, Merge),
    inside(Header, Construct).

% The construct that a block's branch starts from.
ends_in(Block, Construct) :- heads(Block, Construct), structurally_reachable(Block).
ends_in(Block, Construct) :- inside(Block, Construct), not heads(Block, _).

structurally_reachable(Block) :- entry(Block).
structurally_reachable(Block) :- structural_parent(Block, _).

% nested(Inner, Outer): the construct Inner lies directly in the construct Outer.
nested(Inner, Outer) :- heads(Header, Inner), inside(Header, Outer).
nested(continue(Header), Outer) :- continue_target(Header, _), inside(Header, Outer).
