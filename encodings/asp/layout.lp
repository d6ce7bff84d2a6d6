% Chooses which block directly follows which. That cuts the function into unbroken chains, and the
% decoder puts the chains in any order that respects `precedes`.
%
% The weights vary widely, so the heavy ones go first.
% clingo options: --opt-strategy=usc,oll,stratify

#defined may_follow/2. % may_follow(Block, Next): a branch, or neighbours in the given layout
#defined precedes/2.   % precedes(Earlier, Later), from rules/layout.lp and construct_order.lp
#defined fence/2.      % fence(Later, Block): Block is, or has to precede, all that precede Later
#defined neighbour/3.  % neighbour(Block, Next, Level): in the given layout. A higher level counts first

% `fallthrough` is the weight of the branches that do not fall through. Each branch's weight is shared out
% between the end of its block and the start of its target, so that only real conflicts cost anything.
#defined open_end/3.   % open_end(Block, Level, Weight): the cost if no chosen block follows Block
#defined open_start/3. % open_start(Next, Level, Weight): the cost if Next follows no chosen block
#defined shortfall/4.  % shortfall(Block, Next, Level, Weight): by how much this branch is lighter than the two

{ follows(Block, Next) } :- may_follow(Block, Next).

:- may_follow(Block, _), #count { Next : follows(Block, Next) } > 1.
:- may_follow(_, Next), #count { Block : follows(Block, Next) } > 1.

% Nothing fits into the middle of a chain. So a block that has to precede Later either stands earlier in
% Later's own chain, or comes before that whole chain. The extra vertex gate(Later) says the second with one
% arc for each block. No block at or above the fence needs to be followed up, which keeps the grounding small.
leads_to(Later, Later) :- precedes(_, Later).
leads_to(Block, Later) :- leads_to(Next, Later), follows(Block, Next), not fence(Later, Next).

arc(Block, Next) :- follows(Block, Next).
arc(Earlier, gate(Later)) :- precedes(Earlier, Later), not leads_to(Earlier, Later).
arc(gate(Later), Block) :- leads_to(Block, Later).

#edge (From, To) : arc(From, To).

% ---- Objectives ----

#minimize {
    Weight@Level, end, Block : open_end(Block, Level, Weight), not follows(Block, _);
    Weight@Level, start, Next : open_start(Next, Level, Weight), not follows(_, Next);
    Weight@Level, Block, Next : shortfall(Block, Next, Level, Weight), follows(Block, Next)
}.

#minimize { 1@Level, moves, Next : neighbour(Block, Next, Level), not follows(Block, Next) }.

#show follows/2.
