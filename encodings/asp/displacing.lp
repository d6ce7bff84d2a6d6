% In a repair, an edit within a block counts as much as a move. A move can put right the order in a block, or
% spoil it, so the search for moves has to know what would be left for the order stage to do.
% This is grounded like a rule. Level 0 joins the count of moves.

#defined turned/3. % turned(User, Input, Block): both stand in Block, the user first
#defined wedged/4. % wedged(Node, User, Input, Block): likewise, with Node as the link between them

clash(User, Input) :- turned(User, Input, Block), at(User, Block), at(Input, Block).
clash(User, Input) :- wedged(Node, User, Input, Block), at(Node, Block), at(User, Block), at(Input, Block).

1 { gives_way(User); gives_way(Input) } :- clash(User, Input).

#minimize { 1@0, Node : gives_way(Node) }.

% Of two repairs with as many edits, the one that keeps more nodes in their blocks is the nearer.
#minimize { -1@-1, Node : gives_way(Node) }.
