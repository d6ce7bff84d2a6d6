% What a valid timing of a block on an in-order machine is. `solve --objective cycles` has each timing that it
% reports checked here. Time is counted in issue slots from 0, and slot S lies in cycle S / Width.
%
% Phis, debug markers and ops with no slots never issue, and do not appear here. Values pass through them at once.

applies_to(timing).

% ---- The machine ----
#defined issue_width/1.  % issue_width(Slots): in a cycle
#defined unit_count/2.   % unit_count("unit", Count)
#defined latency/2.      % latency(Node, Cycles): until its result is ready
#defined micro_ops/2.    % micro_ops(Node, Slots)
#defined opens_cycle/1.  % opens_cycle(Node)
#defined closes_cycle/1. % closes_cycle(Node)
#defined holds_unit/3.   % holds_unit(Node, "unit", Cycles)
#defined writes_back/3.  % writes_back(Node, First, Last): in program order, so many cycles after it issues
#defined depends/4.      % depends(Node, Source, Latency, Trips): on what Source did so many trips earlier

% ---- The timing ----
#defined issue_slot/3.   % issue_slot(Node, Block, Slot)
#defined next_issued/3.  % next_issued(Node, Next, Trips): in the block's order. In a loop the first follows the last
#defined next_writer/3.  % next_writer(Node, Next, Trips): the same among the nodes that write back in order
#defined block_cycles/2. % block_cycles(Block, Cycles): what it is said to take. A loop's next trip runs that much later
#defined self_loop/1.    % self_loop(Block)

issue_cycle(Node, Slot / Width) :- issue_slot(Node, _, Slot), issue_width(Width).
issue_offset(Node, Slot \ Width) :- issue_slot(Node, _, Slot), issue_width(Width).
trip_cycles(Node, Cycles) :- issue_slot(Node, Block, _), block_cycles(Block, Cycles).

%! issue-order
% Nodes issue in the order of their block, from cycle 0, and each has its slots to itself. So no more micro-ops issue
% in a cycle than the machine is wide. Those of one node share a cycle if they can, and some nodes open or close theirs.

end_slot(Node, Slot + Slots) :- issue_slot(Node, _, Slot), micro_ops(Node, Slots), not closes_cycle(Node).
end_slot(Node, (Slot + Slots + Width - 1) / Width * Width) :-
    issue_slot(Node, _, Slot), micro_ops(Node, Slots), closes_cycle(Node), issue_width(Width).

message(overtakes(next, node), "{next} issues before {node} has left the issue stage").
violation("issue-order", overtakes(Next, Node)) :-
    next_issued(Node, Next, Trips), end_slot(Node, End), issue_slot(Next, _, Slot), trip_cycles(Node, Period),
    issue_width(Width), Slot + Trips * Period * Width < End.

message(before_the_start(node), "{node} issues before cycle 0").
violation("issue-order", before_the_start(Node)) :- issue_slot(Node, _, Slot), Slot < 0.

message(split_issue(node), "the micro-ops of {node} do not fit into its cycle").
violation("issue-order", split_issue(Node)) :-
    issue_offset(Node, Offset), micro_ops(Node, Slots), issue_width(Width), Slots <= Width, Offset + Slots > Width.

message(late_opening(node), "{node} has to be the first in its cycle").
violation("issue-order", late_opening(Node)) :- opens_cycle(Node), issue_offset(Node, Offset), Offset > 0.

%! input-ready
% A node issues once its inputs are ready: at their cycle plus their latency. Values from other blocks are ready at 0.

message(not_ready(node, source), "{node} issues before the result of {source} is ready").
violation("input-ready", not_ready(Node, Source)) :-
    depends(Node, Source, Latency, Trips), issue_cycle(Node, Cycle), issue_cycle(Source, Start),
    trip_cycles(Node, Period), Cycle + Trips * Period < Start + Latency.

%! unit-free
% A node issues only if a unit of each kind that it needs is free. In a loop, earlier trips may still hold some.

held(Node, Block, Unit, Start .. Start + Cycles - 1) :-
    holds_unit(Node, Unit, Cycles), issue_slot(Node, Block, _), issue_cycle(Node, Start).
held_at(Block, Unit, Cycle, Node, Cycle) :- held(Node, Block, Unit, Cycle), not self_loop(Block).
held_at(Block, Unit, Cycle \ Period, Node, Cycle) :-
    held(Node, Block, Unit, Cycle), self_loop(Block), block_cycles(Block, Period).
unit_in_use(Block, Unit, Moment) :- held_at(Block, Unit, Moment, _, _).

message(no_free_unit(block, unit), "{block} needs more units of the kind {unit} than the machine has").
violation("unit-free", no_free_unit(Block, Unit)) :-
    unit_in_use(Block, Unit, Moment), unit_count(Unit, Count),
    #count { Node, Cycle : held_at(Block, Unit, Moment, Node, Cycle) } > Count.

%! write-back-order
% Where a machine writes results back in program order, no write comes before one of an earlier node.

message(early_write(next, node), "{next} writes its result back before {node} does").
violation("write-back-order", early_write(Next, Node)) :-
    next_writer(Node, Next, Trips), writes_back(Node, _, Last), writes_back(Next, First, _),
    issue_cycle(Node, Start), issue_cycle(Next, Cycle), trip_cycles(Node, Period),
    Cycle + Trips * Period + First < Start + Last.

%! block-cycles
% A block takes until its last result is ready. A block that branches to itself takes its period instead.

message(unfinished(node, block), "the result of {node} is not ready when {block} is said to end").
violation("block-cycles", unfinished(Node, Block)) :-
    issue_slot(Node, Block, _), not self_loop(Block), issue_cycle(Node, Cycle), latency(Node, Latency),
    block_cycles(Block, Cycles), Cycle + Latency > Cycles.
