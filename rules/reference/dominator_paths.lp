% Dominance by its definition. It can stand in for ../dominator_tree.lp, on small functions.

reachable(Block) :- entry(Block).
reachable(Block) :- reachable(From), branch(From, Block).

% Some path from the entry arrives at Block without ever touching Avoided.
bypasses(Block, Avoided) :- entry(Block), reachable(Avoided), Avoided != Block.
bypasses(Block, Avoided) :- bypasses(From, Avoided), branch(From, Block), Avoided != Block.

dominates(Above, Block) :- reachable(Above), reachable(Block), not bypasses(Block, Above).

strictly_dominates(Above, Block) :- dominates(Above, Block), Above != Block.
distantly_dominates(Above, Block) :- strictly_dominates(Above, Between), strictly_dominates(Between, Block).
immediately_dominates(Above, Block) :- strictly_dominates(Above, Block), not distantly_dominates(Above, Block).
