% Chooses the best edits to the control flow under which no rule is violated. It guesses the facts that
% rules/merges.lp, constructs.lp, structure.lp and switches.lp read, and they judge the guess.
%
% Every split is a "landing": a new block in front of an old one, which takes some of the edges into it.
% With one edge that is a split edge, with the back edges a new latch, and with all edges a split block.
% So no edit changes which instructions run, or in what order.

#defined kept/1.          % kept(Block): of the input. It may stand for a whole construct that is intact
#defined live/1.          % live(Block): a real path reaches it
#defined returns/1.       % returns(Block): somewhere in the construct that it stands for
#defined arc/2.           % arc(From, To): an edge of the CFG, or the edge out of a landing
#defined listed_way/3.    % listed_way(From, Index, To)
#defined backward/2.      % backward(From, To)
#defined may_go_back/2.   % may_go_back(From, To): out of dead code, where the merges decide the direction
#defined landing/2.       % landing(Landing, Block)
#defined may_divert/3.    % may_divert(From, To, Landing)
#defined may_split/1.     % may_split(Block): all edges into it are in view
#defined spare/1.         % spare(Block): a new block that nothing reaches
#defined may_reorder/1.   % may_reorder(Switch)
#defined given/4.         % given(Instruction, Kind, Header, Merge); Kind is selection or loop
#defined given_continue/2.
#defined may_host/2.      % may_host(Header, Instruction)
#defined may_add/2.       % may_add(Header, Kind)
#defined may_merge/3.     % may_merge(Header, Merge, Rank): a lower rank is the better choice
#defined may_continue/3.  % may_continue(Header, Target, Rank)
#defined tolerated/1.     % tolerated(Block): paths join there undeclared, in a construct that breaks no rule
#defined better_than/2.   % better_than(LostJoins, Edits): such a plan is known
#defined structured/0.

:- violation(_, _).

% ---- Splits ----

exists(Block) :- kept(Block).
exists(Landing) :- diverted(_, _, Landing).
exists(Block) :- spare(Block), merges(_, Block).

{ diverted(From, To, Landing) : may_divert(From, To, Landing) } 1 :- arc(From, To), exists(From).

goes(From, To, Landing) :- diverted(From, To, Landing).
goes(From, To, To) :- arc(From, To), exists(From), not diverted(From, To, _).

branch(From, Next) :- goes(From, _, Next).

% A landing that takes every edge into a block is that block's upper half, and keeps its label.
upper(Landing, Block) :-
    landing(Landing, Block), may_split(Block), goes(Landing, Block, Block),
    #count { From : goes(From, Block, Block) } 1.

half(Block, Block) :- kept(Block).
half(Landing, Block) :- upper(Landing, Block).

label(Landing, Block) :- upper(Landing, Block).
label(Block, Block) :- kept(Block), not upper(_, Block).

% A landing for back edges alone is a latch, and the back edge is the edge out of it.
{ backward(From, To) } :- may_go_back(From, To).
entered(Block) :- kept(Block).
entered(Landing) :- diverted(From, To, Landing), not backward(From, To).
backward(Landing, Block) :- landing(Landing, Block), not entered(Landing).
back_edge(From, Next) :- goes(From, To, Next), backward(From, To), entered(Next).

% ---- Switches ----

% The decoder lists reordered cases along `falls`, so until then they have no order to break.
{ reordered(Switch) } :- may_reorder(Switch).
target(From, 0, Next) :- listed_way(From, 0, To), goes(From, To, Next).
target(From, Index, Next) :- listed_way(From, Index, To), goes(From, To, Next), not reordered(From).

% ---- Merges. Each one that is given goes somewhere: none is deleted. ----

1 { hosts(Header, Instruction) : may_host(Header, Instruction) } 1 :- given(Instruction, _, _, _).
{ adds(Header, Kind) } :- may_add(Header, Kind).

declares(Header, Kind, Instruction) :- hosts(Header, Instruction), given(Instruction, Kind, _, _).
declares(Header, Kind, new) :- adds(Header, Kind).
declares(Header, Kind) :- declares(Header, Kind, _).

:- declares(Header, _), #count { Kind, Instruction : declares(Header, Kind, Instruction) } > 1.
:- declares(Header, _), not exists(Header).

1 { merges(Header, Merge) : may_merge(Header, Merge, _) } 1 :- declares(Header, _).
1 { continues(Header, Target) : may_continue(Header, Target, _) } 1 :- declares(Header, loop).

:- merges(_, Block), not exists(Block).
:- continues(_, Block), not exists(Block).

selection_merge(Header, Merge) :- declares(Header, selection), merges(Header, Merge).
loop_merge(Header, Merge, Target) :- merges(Header, Merge), continues(Header, Target).

% ---- Constructs without dominators ----

% Structural dominance depends on the merges that are being chosen. But handing each block its construct
% from all of its predecessors comes to the same, provided that they agree.
structurally_reachable(Block) :- live(Block).
structural_parent(Block, Above) :- structurally_reachable(Above), branch(Above, Block), not back_edge(Above, Block).
structural_parent(Block, Above) :- structurally_reachable(Above), announces(Above, Block), Block != Above.

:- block(Block), #count { Construct : inside(Block, Construct) } > 1.
:- returns(Block), inside(Block, Construct), continuing(Construct, _).

% The rules pass over dead code, so parking a merge there would be deleting it.
:- structured, moved(Instruction), hosts(Header, Instruction), declares(Header, selection),
   not structurally_reachable(Header).

% ---- Edits ----

stays_put(Instruction) :- given(Instruction, _, Block, _), half(Header, Block), hosts(Header, Instruction).
moved(Instruction) :- given(Instruction, _, _, _), not stays_put(Instruction).

changed(Instruction, merge) :-
    hosts(Header, Instruction), merges(Header, Merge),
    given(Instruction, _, _, Block), not label(Merge, Block).
changed(Instruction, continue) :-
    hosts(Header, Instruction), continues(Header, Target),
    given_continue(Instruction, Block), not label(Target, Block).

edit(move(Instruction)) :- moved(Instruction).
edit(change(Instruction)) :- changed(Instruction, _).
edit(add(Header)) :- adds(Header, _).
edit(new(Block)) :- exists(Block), not kept(Block).
edit(reorder(Switch)) :- reordered(Switch).

% Invocations that part at a branch come together again only where a merge says so. A plan that saves an
% edit by leaving a join undeclared is valid, but a barrier after that join would run in divergent control flow.
lost_join(Block) :- structured, undeclared_join(Block), not tolerated(Block).

:- better_than(Lost, _), #count { Block : lost_join(Block) } > Lost.
:- better_than(Lost, Edits), #count { Block : lost_join(Block) } = Lost, #count { Edit : edit(Edit) } >= Edits.

% Joins first, then the fewest edits, then the operands that were given, then no new blocks.
#minimize { 1@5, Block : lost_join(Block) }.
#minimize { 1@4, Edit : edit(Edit) }.
#minimize { 1@3, Instruction, Operand : changed(Instruction, Operand) }.
#minimize { 1@2, Block : edit(new(Block)) }.
#minimize { Rank@1, merge, Header : merges(Header, Merge), may_merge(Header, Merge, Rank);
            Rank@1, continue, Header : continues(Header, Target), may_continue(Header, Target, Rank) }.
#minimize { 1@0, From, To : diverted(From, To, _) }.

#show diverted/3.
#show hosts/2.
#show merges/2.
#show continues/2.
#show reordered/1.
#show falls/3.
