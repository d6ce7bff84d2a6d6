% Chooses the block of each free node, and the host of each region, which counts as a node here.
%
% A node's slots are the blocks that it may take. They hang in a tree, each below the nearest slot that
% dominates it, and for most nodes that tree is one path. A node is available in a slot if it stands there
% or further up. "The input dominates its user" then takes one binary clause for each slot of the user:
% wherever the user is available, so is the input.
%
% With regions, the dominator tree is the one in which each region hangs below its latest host.

#defined stands/2.   % stands(Node, Block): it has no choice
#defined slot/2.     % slot(Node, Block)
#defined above/3.    % above(Node, Block, Above): the nearest of its slots that dominates Block
#defined needed/2.   % needed(Node, Block): it has to be available in this slot
#defined needs/4.    % needs(User, Block, Input, Slot): for User in Block, Input has to be available in Slot (-1: it cannot)
#defined may_hold/5. % may_hold(Region, Block, Input, Slot, Outside): the same, unless Input stands below the slot Outside
#defined unused/1.   % unused(Node): nothing needs it anywhere, yet it has to stand somewhere
#defined copied/1.   % copied(Node): it may stand in several of its slots
#defined repeats/1.  % repeats(Node): even in one where it is available already, which can free a register
#defined price/4.    % price(Node, Block, Level, Weight): what it costs there; a higher level counts first

at(Node, Block) :- stands(Node, Block).
{ at(Node, Block) } :- slot(Node, Block).

available(Node, Block) :- at(Node, Block), slot(Node, Block).
available(Node, Block) :- above(Node, Block, Above), available(Node, Above).

:- needed(Node, Block), not available(Node, Block).
:- needs(User, Block, Input, Slot), available(User, Block), not available(Input, Slot).

% An input that stands inside a region goes wherever the region goes.
:- may_hold(Region, Block, Input, Slot, Outside),
   available(Region, Block), available(Input, Outside), not available(Input, Slot).

% ---- How often a node stands ----

:- above(Node, Block, Above), at(Node, Block), available(Node, Above), not repeats(Node).
:- unused(Node), #count { Block : at(Node, Block) } != 1.

% Each use takes the nearest copy above it, and there is no copy that no use takes.
sought(Node, Block) :- copied(Node), needed(Node, Block).
sought(Node, Slot) :- copied(Node), needs(User, Block, Node, Slot), at(User, Block).
sought(Node, Above) :- sought(Node, Block), above(Node, Block, Above), not at(Node, Block).

:- copied(Node), at(Node, Block), not sought(Node, Block).

#minimize { Weight@Level, price, Node, Block : at(Node, Block), price(Node, Block, Level, Weight) }.

#show at/2.
