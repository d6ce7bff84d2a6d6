% Chooses which block directly follows which. That cuts the function into unbroken chains, and the
% decoder puts the chains in any order that respects `precedes`.

#defined may_follow/2. % may_follow(Block, Next): a branch, or neighbours in the given layout
#defined precedes/2.   % precedes(Earlier, Later), from rules/layout.lp and construct_order.lp
#defined fence/2.      % fence(Later, Block): Block is, or has to precede, all that precede Later
#defined neighbour/2.  % neighbour(Block, Next): in the given layout
#defined priority/2.

% `fallthrough` is the weight of the branches that do not fall through. Each branch's weight is shared out
% between the end of its block and the start of its target, so that only real conflicts cost anything.
#defined open_end/2.   % open_end(Block, Weight): the cost if no chosen block follows Block
#defined open_start/2. % open_start(Next, Weight): the cost if Next follows no chosen block
#defined shortfall/3.  % shortfall(Block, Next, Weight): by how much this branch is lighter than the two

{ follows(Block, Next) } :- may_follow(Block, Next).

:- may_follow(Block, _), #count { Next : follows(Block, Next) } > 1.
:- may_follow(_, Next), #count { Block : follows(Block, Next) } > 1.

% Nothing fits into the middle of a chain. So what has to precede Later either leads up to it, or
% comes before the whole chain, through Later's gate. The fence only cuts the grounding short.
leads_to(Later, Later) :- precedes(_, Later).
leads_to(Block, Later) :- leads_to(Next, Later), follows(Block, Next), not fence(Later, Next).

arc(Block, Next) :- follows(Block, Next).
arc(Earlier, gate(Later)) :- precedes(Earlier, Later), not leads_to(Earlier, Later).
arc(gate(Later), Block) :- leads_to(Block, Later).

#edge (From, To) : arc(From, To).

% ---- Objectives ----

#minimize {
    Weight@Level, end, Block : open_end(Block, Weight), not follows(Block, _), priority(fallthrough, Level);
    Weight@Level, start, Next : open_start(Next, Weight), not follows(_, Next), priority(fallthrough, Level);
    Weight@Level, Block, Next : shortfall(Block, Next, Weight), follows(Block, Next), priority(fallthrough, Level)
}.

#minimize { 1@Level, moves, Next : neighbour(Block, Next), not follows(Block, Next), priority(moves, Level) }.

#show follows/2.
