% Charges a block for each value that is live out of it beyond the registers. Goes with anywhere.lp and
% rules/liveness.lp. Only the values that the moving nodes can affect are here; the others have taken their room.

#defined room/4. % room(Block, Registers, Level, Weight): how many are left, and the cost of each value beyond

is_full(Block, Level, Weight) :- room(Block, 0, Level, Weight).

#minimize { Weight@Level, spill, Block, Value : is_full(Block, Level, Weight), live_out(Value, Block) }.

#defined beyond/2. % beyond(Block, Count): so many values could be live out of it, which is more than its room

over(Block, Count) :- beyond(Block, Count), #count { Value : live_out(Value, Block) } >= Count.

#minimize { Weight@Level, over, Block, Count : over(Block, Count), room(Block, _, Level, Weight) }.
