% Guesses a control-flow graph under which no rule is violated. `hunt` takes programs from it.
% It is judged by rules/merges.lp, constructs.lp, structure.lp and switches.lp.
%
% A structured graph is numbered in reverse post-order of its structural edges. Each valid one has such
% a numbering, so only those with blocks that no header or branch leads to are missed.

#defined number/1.      % number(Block): from 0, for each block that there may be
#defined way/1.         % way(Index): from 0, for each target that a switch may have
#defined structured/0.

:- violation(_, _).

entry(0).
block(0).
{ block(Block) } :- number(Block), block(Block - 1).

% ---- Branches ----

1 { ways(Block, 0..2, plain); ways(Block, Index + 1, switch) : way(Index) } 1 :- block(Block).
switch(Block) :- ways(Block, _, switch).

has_way(Block, Index) :- ways(Block, Count, _), way(Index), Index < Count.
1 { goes(Block, Index, To) : number(To), To > 0 } 1 :- has_way(Block, Index).
:- goes(_, _, To), not block(To).

branch(From, To) :- goes(From, _, To).
target(From, Index, To) :- goes(From, Index, To), not ways(From, 1, plain).
has_twin_ways(Block) :- goes(Block, 0, To), goes(Block, 1, To), not switch(Block).

% Each block is led to from an earlier one.
edge(From, To) :- branch(From, To), From < To.
edge(Header, To) :- announced(Header, To), Header < To.
:- block(Block), Block > 0, not edge(_, Block).

% ---- Merges ----

1 { declares(Block, (nothing; selection; loop)) } 1 :- structured, block(Block).
1 { merges(Header, Merge) : number(Merge), Merge > Header } 1 :- declares(Header, (selection; loop)).
1 { continues(Header, Target) : number(Target), Target >= Header } 1 :- declares(Header, loop).

announced(Header, Merge) :- merges(Header, Merge).
announced(Header, Target) :- continues(Header, Target).
:- announced(_, To), not block(To).

selection_merge(Header, Merge) :- declares(Header, selection), merges(Header, Merge).
loop_merge(Header, Merge, Target) :- merges(Header, Merge), continues(Header, Target), Target < Merge.
:- declares(Header, loop), not loop_merge(Header, _, _).

% ---- The analyses that the rules of structure read ----

rank(Block, Block) :- structured, number(Block).
back_edge(From, To) :- structured, branch(From, To), To <= From.

evades(0, Avoided) :- structured, number(Avoided), Avoided > 0.
evades(To, Avoided) :- edge(From, To), evades(From, Avoided), To != Avoided.
above(Above, Block) :- structured, block(Block), number(Above), Above < Block, not evades(Block, Above).
far_above(Above, Block) :- above(Above, Between), above(Between, Block).
structural_parent(Block, Above) :- above(Above, Block), not far_above(Above, Block).

:- back_edge(From, To), From != To, not above(To, From).

#show block/1.
#show switch/1.
#show goes/3.
#show merges/2.
#show continues/2.
