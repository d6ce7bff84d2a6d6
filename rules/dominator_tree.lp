% Dominance. Python computes the dominator tree and numbers it in preorder. One block then dominates another
% if the other's number lies in the range of its subtree. The last rules here check that tree.
%
% reference/dominator_paths.lp defines dominance by paths instead. That takes quadratic time, so it serves
% only in a property test, which holds that the two agree.
%
% Reads:   asked(Above, Block), the pairs that other rules want to know about.
% Derives: reachable(Block), dominates(Above, Block), immediately_dominates(Above, Block).

reachable(Block) :- subtree(Block, _, _).

immediately_dominates(Above, Block) :- idom(Block, Above).

dominates(Above, Block) :-
    asked(Above, Block),
    subtree(Above, First, Last),
    subtree(Block, Number, _),
    First <= Number, Number <= Last.

% Suppose that every edge into a block starts at the block's parent in the tree, or somewhere below that
% parent. Then, by induction along any path from the entry, each ancestor in the tree is a true dominator.
% If this check fails, the fault is in declsched and not in the input.
asked(Above, From) :- branch(From, Block), idom(Block, Above), Above != From.

fault(dominator_tree(Block)) :-
    branch(From, Block), idom(Block, Above), Above != From,
    reachable(From), not dominates(Above, From).
fault(dominator_tree(Block)) :- entry(Block), not reachable(Block).
fault(dominator_tree(Block)) :- branch(From, Block), reachable(From), not reachable(Block).

#show fault/1.
