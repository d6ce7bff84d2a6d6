% For rules that read before/2 or position/3: guesses which of two nodes comes first, wherever they ask.
% The guesses and the order that every block has to keep may form no cycle. This is grounded together with
% the rules, so it serves both solvers.

#defined compared/2. % compared(One, Other): a rule asks about the two, and they may share a block
#defined waits/2.    % waits(Node, Earlier): Earlier comes first if they share a block
#defined stage/2.    % stage(Node, Stage): 0 opens a block, 1 is its body, 2 its merge instruction, 3 its terminator
#defined stood/3.    % stood(Node, Block, Index): in the given schedule

compared(One, Other) :- compared(Other, One).
ordered_block(Block) :- compared(One, Other), may_stand(One, Block), may_stand(Other, Block).

together(One, Other) :- compared(One, Other), One < Other, at(One, Block), at(Other, Block).
1 { before(One, Other); before(Other, One) } 1 :- together(One, Other).

arc(One, Other) :- before(One, Other).
arc(Earlier, Node) :- waits(Node, Earlier), at(Node, Block), at(Earlier, Block), ordered_block(Block).

% Seams lie between the stages of a block, so that "phis before the rest" takes two arcs a node.
arc(sentinel(Block, Stage), sentinel(Block, Stage + 1)) :- ordered_block(Block), Stage = 0..3.
arc(sentinel(Block, Stage), Node) :- stage(Node, Stage), at(Node, Block), ordered_block(Block).
arc(Node, sentinel(Block, Stage + 1)) :- stage(Node, Stage), at(Node, Block), ordered_block(Block).

#edge (From, To) : arc(From, To).

% Last of all, two nodes keep their given order if nothing speaks against it.
#minimize { 1@-1000000000, turned, One, Other :
    before(One, Other), stood(One, Block, Index), stood(Other, Block, Earlier), Earlier < Index }.
