% What comes before what inside a block: the constructive form of rules/order.lp. Goes with sequence.lp.
% Two seams divide a block, so that "phis before the rest" takes one pair a node, not one for each two.

#defined seams/3. % seams(Block, Top, Bottom): two items that stand for the ends of the body
#defined at/2. #defined uses/2. #defined after/2.
#defined phi/1. #defined variable/1. #defined marker/1. #defined merge_instruction/1. #defined terminator/1.

before(Value, User) :- uses(User, Value), at(User, Block), at(Value, Block).
before(Earlier, Node) :- after(Node, Earlier), at(Node, Block), at(Earlier, Block).

opens(Node) :- phi(Node).
opens(Node) :- variable(Node).
closes(Node) :- merge_instruction(Node).
closes(Node) :- terminator(Node).

before(Top, Bottom) :- seams(_, Top, Bottom).
before(Node, Top) :- at(Node, Block), seams(Block, Top, _), opens(Node).
before(Top, Node) :- at(Node, Block), seams(Block, Top, _), not opens(Node), not closes(Node), not marker(Node).
before(Node, Bottom) :- at(Node, Block), seams(Block, _, Bottom), not opens(Node), not closes(Node).
before(Bottom, Node) :- at(Node, Block), seams(Block, _, Bottom), closes(Node).
before(Merge, Branch) :- merge_instruction(Merge), at(Merge, Block), at(Branch, Block), terminator(Branch).
