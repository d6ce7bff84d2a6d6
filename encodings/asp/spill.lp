% Charges a block for each value that is live out of it beyond the registers. Goes with placement.lp and
% rules/liveness.lp. Values that are live whatever is chosen are left out: they have taken their room.

#defined passes/3. % passes(Node, Depth, Gate): from this slot on, Node is under Gate

under(Node, Gate) :- passes(Node, Depth, Gate), at_least(Node, Depth).

% ---- Crowded blocks: each value costs the block's frequency ----

#defined toll/3.   % toll(Value, Gate, Weight): for all crowded blocks on the way to Gate
#defined detour/4. % detour(Value, Block, Gate, Weight): for those that are on the way to a further gate too

% A value that is under a gate is needed there. So "live in" is "needed" plus "not under", less a constant. In
% that form, what a node saves by sinking cancels against what its input then costs, before any search.
#minimize { Weight@Level, needed, Value, Gate : toll(Value, Gate, Weight), needed_under(Value, Gate), priority(work, Level) }.
#minimize { Weight@Level, above, Value, Gate :
    toll(Value, Gate, Weight), passes(Value, _, Gate), not under(Value, Gate), priority(work, Level) }.

#minimize { Weight@Level, detour, Value, Block :
    detour(Value, Block, Gate, Weight), live_out(Value, Block), not live_in(Value, Gate), priority(work, Level) }.

% ---- Blocks near the limit: count ----

#defined counts/2. % counts(Value, Block)
#defined beyond/3. % beyond(Block, Count, Weight): so many values are more than a roomy block holds
#defined spare/3.  % spare(Block, Count, Weight): with fewer than so many, a crowded block's tolls saved too much

limit(Block, Count) :- beyond(Block, Count, _).
limit(Block, Count) :- spare(Block, Count, _).

holds(Block, Count) :- limit(Block, Count), #count { Value : counts(Value, Block), live_out(Value, Block) } >= Count.

#minimize { Weight@Level, beyond, Block, Count : beyond(Block, Count, Weight), holds(Block, Count), priority(work, Level) }.
#minimize { Weight@Level, spare, Block, Count : spare(Block, Count, Weight), not holds(Block, Count), priority(work, Level) }.
