% Chooses a block for each free node, with nothing pruned and nothing split off. It is slower than
% placement.lp, but stays right under a user's rules, and has one model for each valid placement.

#defined slot/2.     % slot(Node, Block): a block that Node may take
#defined slot_above/3. % slot_above(Node, Block, Above): the nearest dominator of Block that is in Node's range
#defined binds/3.    % binds(Input, Home, User): with Input in Home, User has to stand in Home or below it
#defined price/4.    % price(Node, Block, Level, Weight): an objective's cost; a higher level counts first
#defined seen/3.     % seen(Number, Node, Block): a placement that was found already
#defined found/1.

1 { at(Node, Block) : slot(Node, Block) } 1 :- slot(Node, _).

under(Node, Block) :- at(Node, Block).
under(Node, Above) :- under(Node, Block), slot_above(Node, Block, Above).

:- binds(Input, Home, User), at(Input, Home), not under(User, Home).

:- found(Number), at(Node, Block) : seen(Number, Node, Block).

#minimize { Weight@Level, Node, price : at(Node, Block), price(Node, Block, Level, Weight) }.

#show at/2.
