% Charges a block for each value that is live out of it beyond the registers. Goes with placement.lp and
% rules/liveness.lp. Values that are live whatever is chosen are left out: they have taken their room.
%
% The weights vary widely, and taking the heavy ones first gives models on the way.
% clingo options: --opt-strategy=usc,one,stratify,disjoint

#defined passes/3. % passes(Node, Slot, Gate): its slots lie on one path, and those below Slot are under Gate
#defined covers/3. % covers(Node, Slot, Gate): its slots branch, and this one is under Gate
#defined level/1.  % level(Level): that of `work`

under(Node, Gate) :- passes(Node, Slot, Gate), not available(Node, Slot).
under(Node, Gate) :- covers(Node, Slot, Gate), at(Node, Slot).

% ---- Blocks of high pressure: each value costs the block's frequency ----

#defined live_cost/3. % live_cost(Value, Gate, Weight): for all such blocks on the way to Gate
#defined detour/4.    % detour(Value, Block, Gate, Weight): what Block costs if the cost at Gate does not cover it

may_sink(Value, Gate) :- passes(Value, _, Gate).
may_sink(Value, Gate) :- covers(Value, _, Gate).

% A value is live into a gate if it is needed under the gate, but does not stand there. Whenever it stands there,
% it is needed there too. So its cost can be charged once for "needed" and once for "does not stand there", which
% only adds a constant. Then what a node saves by sinking cancels against what its input pays, before any search.
#minimize { Weight@Level, needed, Value, Gate : live_cost(Value, Gate, Weight), needed_under(Value, Gate), level(Level) }.
#minimize { Weight@Level, above, Value, Gate :
    live_cost(Value, Gate, Weight), may_sink(Value, Gate), not under(Value, Gate), level(Level) }.

#minimize { Weight@Level, detour, Value, Block :
    detour(Value, Block, Gate, Weight), live_out(Value, Block), not live_in(Value, Gate), level(Level) }.

% ---- Blocks near the limit: count ----

#defined counts/2. % counts(Value, Block)
#defined beyond/3. % beyond(Block, Count, Weight): so many values are more than a roomy block holds
#defined spare/3.  % spare(Block, Count, Weight): with fewer than so many, a high-pressure block was charged too little

limit(Block, Count) :- beyond(Block, Count, _).
limit(Block, Count) :- spare(Block, Count, _).

holds(Block, Count) :- limit(Block, Count), #count { Value : counts(Value, Block), live_out(Value, Block) } >= Count.

#minimize { Weight@Level, beyond, Block, Count : beyond(Block, Count, Weight), holds(Block, Count), level(Level) }.
#minimize { Weight@Level, spare, Block, Count : spare(Block, Count, Weight), not holds(Block, Count), level(Level) }.
