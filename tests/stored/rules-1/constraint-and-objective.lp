product(Node) :- op(Node, "mul").
:- product(Node), at(Node, Block), entry(Block).
#minimize { 1, Node : at(Node, Block), name(Block, "latch") }.
