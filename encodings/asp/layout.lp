% Chooses which block directly follows which. That cuts the function into unbroken chains, and the
% decoder puts the chains in any order that respects `precedes`.

#defined may_follow/2. % may_follow(Block, Next): a branch, or neighbours in the given layout
#defined precedes/2.   % precedes(Earlier, Later), from rules/layout.lp and construct_order.lp
#defined fence/2.      % fence(Later, Block): Block is, or has to precede, all that precede Later
#defined jump/3.       % jump(Block, Next, Weight): the cost if Next does not follow Block
#defined neighbour/2.  % neighbour(Block, Next): in the given layout
#defined priority/2.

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

#minimize { Weight@Level, fallthrough, Block, Next :
    jump(Block, Next, Weight), not follows(Block, Next), priority(fallthrough, Level) }.

#minimize { 1@Level, moves, Next : neighbour(Block, Next), not follows(Block, Next), priority(moves, Level) }.

#show follows/2.
