% Displaces as few items from their given order as it takes. The items are the nodes of a block, the blocks
% of a layout, or the calls of a chain. The decoder sorts the displaced items in among those that stay.

#defined inverted/2.  % inverted(One, Other): One has to come first, directly or through others, but stands later
#defined anchored/1.  % anchored(Item): it may not be displaced
#defined reluctant/1. % reluctant(Item): where either of two could give way, the other does

{ displaced(One); displaced(Other) } :- inverted(One, Other).

:- inverted(One, Other), not displaced(One), not displaced(Other).
:- displaced(Item), anchored(Item).

#minimize { 1@1, Item : displaced(Item) }.
#minimize { 1@0, Item : displaced(Item), reluctant(Item) }.

#show displaced/1.
