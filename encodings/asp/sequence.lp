% Keeps a `before` relation acyclic, and displaces as few items from their given order as that takes.
% The items are the nodes of a block (order.lp), or the blocks of a function that is being repaired.
% No positions are chosen: the decoder sorts the displaced and the new items in among the others.

#defined before/2.    % before(Earlier, Later)
#defined stood/3.     % stood(Item, Sequence, Index): the given order, numbered without gaps
#defined anchored/1.  % anchored(Item): it may not be displaced
#defined reluctant/1. % reluctant(Item): where either of two could give way, the other does

{ displaced(Item) } :- stood(Item, _, _), not anchored(Item).

% An item that stays lies between two gaps, and the gaps stay in their order.
arc(Earlier, Later) :- before(Earlier, Later).
arc(gap(Sequence, Index), gap(Sequence, Index + 1)) :- stood(_, Sequence, Index).
arc(gap(Sequence, Index), Item) :- stood(Item, Sequence, Index), not displaced(Item).
arc(Item, gap(Sequence, Index + 1)) :- stood(Item, Sequence, Index), not displaced(Item).

% Over one derived atom: clingo 5.8 returns cyclic models when #edge has a compound condition.
#edge (From, To) : arc(From, To).

#minimize { 1@1, Item : displaced(Item) }.
#minimize { 1@0, Item : displaced(Item), reluctant(Item) }.

#show displaced/1.
