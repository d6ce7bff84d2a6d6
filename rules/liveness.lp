% Which values need a register at the end of each block. This is no rule of validity: the `spill` objective reads it.
%
% A definition dominates its uses. So a value is live into each block on the way down the dominator tree from its
% definition to a use. Call such a block a gate. The value is then live out of every block that leads to the gate
% from the gate's immediate dominator. Said this way liveness has no recursion, which is what lets a solver prove.

applies_to(liveness).

#defined under/2.         % under(Node, Gate): Node stands in Gate, or in a block that Gate dominates
#defined may_need/3.      % may_need(User, Value, Gate): User reads Value, and may or may not stand under Gate
#defined always_needed/2. % always_needed(Value, Gate): some reader stands under Gate, whatever is chosen
#defined on_the_way/3.    % on_the_way(Value, Block, Gate): Block leads to this gate of Value

needed_under(Value, Gate) :- always_needed(Value, Gate).
needed_under(Value, Gate) :- may_need(User, Value, Gate), under(User, Gate).

live_in(Value, Gate) :- needed_under(Value, Gate), not under(Value, Gate).

% A value that may have several copies is live into a gate if a use under the gate finds no copy on its way up.

#defined may_read/3.    % may_read(User, Value, Gate): User reads Value, and may or may not stand in Gate itself
#defined always_read/2. % always_read(Value, Gate): some reader stands in Gate, whatever is chosen
#defined climbs/3.      % climbs(Value, Gate, Above): Above is the gate's immediate dominator

wanted(Value, Gate) :- always_read(Value, Gate).
wanted(Value, Gate) :- may_read(User, Value, Gate), at(User, Gate).
wanted(Value, Above) :- live_in(Value, Gate), climbs(Value, Gate, Above).

live_in(Value, Gate) :- wanted(Value, Gate), climbs(Value, Gate, _), not at(Value, Gate).

live_out(Value, Block) :- live_in(Value, Gate), on_the_way(Value, Block, Gate).
