% Chooses a block for each free node, and a host for each region, which counts as a node here.
%
% A node can only stand on one path of the dominator tree, between its earliest block and its latest,
% and its inputs lie on the same path. So a place is a depth, and "the input dominates its user" is
% "the input is no deeper". One atom for each slot, "at this depth or deeper", makes that a binary clause.
% With regions, the tree is the one in which each region hangs below its latest host.

#defined slot/3.     % slot(Node, Depth, Block): a block that Node may take
#defined step/3.     % step(Node, Depth, Next): its next slot down; after the last, a depth that nothing has
#defined needs/2.    % needs(User, Input): a value or an `after`
#defined may_hold/3. % may_hold(Region, Input, Depth): from this slot on, Input is inside Region
#defined excess/3.   % excess(Node, Block, Work): what Node costs there, above its cheapest slot
#defined given/2.    % given(Node, Block)
#defined priority/2. % priority(Objective, Level): a higher level is minimised first

{ at_least(Node, Depth) } :- slot(Node, Depth, _).

% A node is at least as deep as its first slot, and passes no slot on the way down.
:- slot(Node, Depth, _), not step(Node, _, Depth), not at_least(Node, Depth).
:- step(Node, Depth, Next), at_least(Node, Next), not at_least(Node, Depth).

% An input that sinks past one of its user's slots takes the user along.
:- needs(User, Input), at_least(Input, Sunk),
   step(User, Depth, Next), Depth < Sunk, Sunk <= Next, not at_least(User, Next).

% So does an input of a region, as long as it stays outside. Inside, it goes wherever the region goes.
:- may_hold(Region, Input, Inside), at_least(Input, Sunk), Sunk < Inside, not at_least(Input, Inside),
   step(Region, Depth, Next), Depth < Sunk, Sunk <= Next, not at_least(Region, Next).

at(Node, Block) :-
    slot(Node, Depth, Block), step(Node, Depth, Next),
    at_least(Node, Depth), not at_least(Node, Next).

% ---- Objectives ----

#minimize { Work@Level, work, Node : at(Node, Block), excess(Node, Block, Work), priority(work, Level) }.

#minimize { 1@Level, moves, Node : given(Node, Block), not at(Node, Block), priority(moves, Level) }.

#minimize { Next - Depth@Level, late, Node, Next :
    step(Node, Depth, Next), slot(Node, Next, _), not at_least(Node, Next), priority(late, Level) }.

#show at/2.
