% Moves as few nodes as it takes. Goes with the rules on placement, dominance and phis, which judge each guess.

#defined may_stand/3. % may_stand(Node, Block, Rank): a lower rank is the better place
#defined given/2.     % given(Node, Block)

mover(Node) :- may_stand(Node, _, _).

1 { position(Node, Block, 0) : may_stand(Node, Block, _) } 1 :- mover(Node).

:- violation(_, _).

#minimize { 1@1, Node : mover(Node), given(Node, Block), not at(Node, Block) }.
#minimize { Rank@0, Node : at(Node, Block), may_stand(Node, Block, Rank) }.

#show position/3.
