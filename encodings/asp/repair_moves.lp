% Moves as few nodes as it takes. Goes with the rules on placement, dominance and phis, which judge each guess.

#defined may_stand/3. % may_stand(Node, Block, Rank): a lower rank is the better place
#defined given/2.     % given(Node, Block)
#defined inverted/3.  % inverted(User, Input, Block): both stand in Block, the user first
#defined wedged/4.    % wedged(Node, User, Input, Block): likewise, with Node the link between them

mover(Node) :- may_stand(Node, _, _).

1 { position(Node, Block, 0) : may_stand(Node, Block, _) } 1 :- mover(Node).

:- violation(_, _).

% A move can also put right the order in a block, or spoil it. The order stage makes these edits.
clash(User, Input) :- inverted(User, Input, Block), at(User, Block), at(Input, Block).
clash(User, Input) :- wedged(Node, User, Input, Block), at(Node, Block), at(User, Block), at(Input, Block).
1 { displaced(User); displaced(Input) } :- clash(User, Input).

#minimize { 1@1, Node : mover(Node), given(Node, Block), not at(Node, Block); 1@1, Node : displaced(Node) }.
#minimize { Rank@0, Node : at(Node, Block), may_stand(Node, Block, Rank) }.

#show position/3.
#show displaced/1.
