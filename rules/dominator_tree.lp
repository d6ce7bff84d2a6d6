% Dominance, read off a dominator tree that is checked rather than trusted.
% The definition is in reference/dominator_paths.lp. It is quadratic, and a property test holds the two equal.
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

% If every way into a block comes from under its parent in the tree, then by induction along any
% path from the entry, each ancestor is a true dominator. A fault is declsched's, not the input's.
asked(Above, From) :- branch(From, Block), idom(Block, Above), Above != From.

fault(dominator_tree(Block)) :-
    branch(From, Block), idom(Block, Above), Above != From,
    reachable(From), not dominates(Above, From).
fault(dominator_tree(Block)) :- entry(Block), not reachable(Block).
fault(dominator_tree(Block)) :- branch(From, Block), reachable(From), not reachable(Block).

#show fault/1.
