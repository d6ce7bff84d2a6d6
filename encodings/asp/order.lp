% What comes before what inside a block: the constructive form of rules/order.lp.
% The decoder sorts by it. Where a given order is at fault, sequence.lp chooses what gives way.
% Two sentinels divide a block, so that "phis before the rest" takes one pair a node, not one for each two.

#defined sentinels/3. % sentinels(Block, Top, Bottom): two items that stand for the ends of the body
#defined at/2.    % at(Node, Block)
#defined needs/2. % needs(User, Input): a value or an `after`, where both are in one block
#defined phi/1. #defined variable/1. #defined marker/1. #defined merge_instruction/1. #defined terminator/1.

before(Input, User) :- needs(User, Input).

opens(Node) :- phi(Node).
opens(Node) :- variable(Node).
closes(Node) :- merge_instruction(Node).
closes(Node) :- terminator(Node).

before(Top, Bottom) :- sentinels(_, Top, Bottom).
before(Node, Top) :- at(Node, Block), sentinels(Block, Top, _), opens(Node).
before(Top, Node) :- at(Node, Block), sentinels(Block, Top, _), not opens(Node), not closes(Node), not marker(Node).
before(Node, Bottom) :- at(Node, Block), sentinels(Block, _, Bottom), not opens(Node), not closes(Node).
before(Bottom, Node) :- at(Node, Block), sentinels(Block, _, Bottom), closes(Node).

ends(Block, Branch) :- terminator(Branch), at(Branch, Block).
before(Node, Branch) :- closes(Node), at(Node, Block), ends(Block, Branch), Node != Branch.

#show before/2.
