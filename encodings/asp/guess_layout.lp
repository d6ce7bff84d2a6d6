% For rules that read laid_out/2: guesses the whole layout, in step with the chains that layout.lp chooses.
% This is grounded together with the rules, so it serves both solvers.

#defined may_follow/2.
#defined has_to_precede/2.

#external follows(Block, Next) : may_follow(Block, Next).

1 { laid_out(Block, Index) : block(Index) } 1 :- block(Block).
:- block(Index), #count { Block : laid_out(Block, Index) } != 1.
:- entry(Block), not laid_out(Block, Block).

laid_out_by(Block, Index) :- laid_out(Block, Index).
laid_out_by(Block, Index + 1) :- laid_out_by(Block, Index), block(Index + 1).

:- has_to_precede(Earlier, Later), laid_out(Later, Index), not laid_out_by(Earlier, Index).
:- follows(Block, Next), laid_out(Block, Index), not laid_out(Next, Index + 1).
