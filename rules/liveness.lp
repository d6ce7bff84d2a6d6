% Which values need a register at the end of each block. This is no rule of validity: the `spill` objective reads it.

#defined reads/2.    % reads(User, Value): an input; an `after` edge is no value
#defined hands_on/2. % hands_on(Pred, Value): a phi takes Value from Pred
#defined edge/2.     % edge(From, To), between reachable blocks
#defined earliest/2. % earliest(Value, Block): it is defined there or below, so it is never live into Block

needed(Value, Block) :- reads(User, Value), at(User, Block).
needed(Value, Block) :- live_out(Value, Block).

live_in(Value, Block) :- needed(Value, Block), not at(Value, Block), not earliest(Value, Block).

live_out(Value, Pred) :- hands_on(Pred, Value).
live_out(Value, Pred) :- live_in(Value, Block), edge(Pred, Block).
