% In a layout that declsched chooses for a shader, a construct's blocks come before its continue target
% and its merge block. Validity does not ask for this, but readers and older consumers expect it.
% Goes with rules/constructs.lp.

precedes(Above, Block) :- structural_parent(Block, Above).

precedes(Block, Merge) :- inside(Block, selection(Header)), selection_merge(Header, Merge).
precedes(Block, Target) :- inside(Block, loop(Header)), continue_target(Header, Target).
precedes(Block, Merge) :- inside(Block, continue(Header)), loop_merge(Header, Merge, _).
