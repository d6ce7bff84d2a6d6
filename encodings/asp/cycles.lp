% Gives each operation of a block an issue slot, so that the block keeps to a number of cycles. rules/timing.lp says
% what that means. Slot S lies in cycle S / Width. The solver chooses "has issued by slot S", which is monotone in S,
% so that a dependence is one binary clause for each slot.
%
% A loop's next trip takes the same slots, Period cycles later. So units and write-backs are counted modulo Period.
% Straight code gets a period that nothing reaches.
%
% Frequent restarts find proofs sooner here, and preprocessing the clauses costs more than it saves.
% clingo options: --configuration=jumpy --sat-prepro=no

#defined width/1.       % width(Slots): in a cycle
#defined period/1.      % period(Cycles)
#defined span/3.        % span(Op, First, Last): the slots that are left to it
#defined may_issue/2.   % may_issue(Op, Slot): the same, one by one
#defined shape/4.       % shape(Op, Slots, Opens, Closes): its micro-ops, and 1 if it opens or closes its cycle
#defined precedes/2.    % precedes(Op, Later)
#defined waits/3.       % waits(Op, Source, Cycles): less the period for each trip between them, so perhaps negative
#defined units/2.       % units(Unit, Count)
#defined holds/3.       % holds(Op, Unit, Cycles)
#defined writes_back/3. % writes_back(Op, First, Last): in program order, so many cycles after it issues
#defined slot/1.        % slot(Slot): modulo the period, each that matters
#defined gap_range/3.   % gap_range(Slot, Least, Most): how many slots up to this one are gaps, without a micro-op
#defined balance/2.     % balance(Slot, Count): the micro-ops and gaps up to there, less those that are certain
#defined spare/1.       % spare(Count): how many slots of a period stay empty
#defined idle/2.        % idle(Unit, Cycles): for how long the units of a kind stand idle in a period, summed
#defined point/1.       % point(Slot): registers are counted after it
#defined registers/2.   % registers(Class, Count)
#defined value/3.       % value(Value, Class, Size)
#defined defines/2.     % defines(Op, Value); a value without one is live from the start
#defined reads/2.       % reads(Op, Value)
#defined lasting/1.     % lasting(Value): live to the end

% ---- Slots ----

{ by(Op, Slot) } :- may_issue(Op, Slot), span(Op, _, Last), Slot < Last.
by(Op, Last) :- span(Op, _, Last).
:- by(Op, Slot), may_issue(Op, Slot + 1), not by(Op, Slot + 1).
issues(Op, Slot) :- by(Op, Slot), not by(Op, Slot - 1).

:- issues(Op, Slot), shape(Op, _, 1, _), width(Width), Slot \ Width > 0.
:- issues(Op, Slot), shape(Op, Slots, _, _), width(Width), Slots <= Width, Slot \ Width + Slots > Width.

takes(Op, Slot .. Slot + Slots - 1) :- issues(Op, Slot), shape(Op, Slots, _, 0).
takes(Op, Slot .. (Slot + Slots + Width - 1) / Width * Width - 1) :-
    issues(Op, Slot), shape(Op, Slots, _, 1), width(Width).
taken(Slot) :- takes(_, Slot).
:- taken(Slot), #count { Op : takes(Op, Slot) } > 1.

% A trip ends before the next one begins.
begun(Slot .. Width - 1) :- by(_, Slot), width(Width), Slot < Width.
:- taken(Slot), period(Period), width(Width), begun(Slot - Period * Width).
:- taken(Slot), period(Period), width(Width), Slot >= (Period + 1) * Width.

% ---- Dependences ----

:- precedes(Op, Later), by(Later, Slot), shape(Op, Slots, _, _), span(Op, _, Last),
   Slot - Slots < Last, not by(Op, Slot - Slots).

by_cycle(Op, Slot / Width) :- by(Op, Slot), width(Width), Slot \ Width = Width - 1.
by_cycle(Op, Last / Width) :- span(Op, _, Last), width(Width).
:- waits(Op, Source, Cycles), by_cycle(Op, Cycle), span(Source, _, Last), width(Width),
   Cycle - Cycles < Last / Width, not by_cycle(Source, Cycle - Cycles).

% ---- Units ----

begun_by(Op, Cycle) :- by_cycle(Op, Cycle), holds(Op, _, _).
begun_by(Op, Last / Width + 1 .. Last / Width + Cycles - 1) :- holds(Op, _, Cycles), span(Op, _, Last), width(Width).
busy(Unit, Cycle \ Period, Op, Cycle) :-
    holds(Op, Unit, Cycles), begun_by(Op, Cycle), not begun_by(Op, Cycle - Cycles), period(Period).
:- units(Unit, Count), slot(Slot), width(Width), Slot \ Width = 0,
   #count { Op, Cycle : busy(Unit, Slot / Width, Op, Cycle) } > Count.

% ---- Write-back ----
% pending(Slot, Cycles): after this slot, some write is still at least so many cycles away.

pending(Slot \ (Period * Width), Last) :-
    issues(Op, Slot), writes_back(Op, _, Last), Last > 0, period(Period), width(Width).
pending(Slot, Cycles - 1) :- pending(Slot, Cycles), Cycles > 1.
arriving((Slot + 1) \ (Period * Width), Left) :-
    pending(Slot, Cycles), period(Period), width(Width), Left = Cycles - (Slot \ Width + 1) / Width, Left > 0.
pending(Slot, Cycles) :- arriving(Slot, Cycles).
:- issues(Op, Slot), writes_back(Op, First, _), period(Period), width(Width),
   arriving(Slot \ (Period * Width), First + 1).

% ---- Registers ----

done(Op, Slot) :- by(Op, Slot), point(Slot).
done(Op, Slot) :- span(Op, _, Last), point(Slot), Slot > Last.
exists(Value, Slot) :- defines(Op, Value), done(Op, Slot).
exists(Value, Slot) :- value(Value, _, _), not defines(_, Value), point(Slot).
live(Value, Slot) :- exists(Value, Slot), lasting(Value).
live(Value, Slot) :- exists(Value, Slot), reads(Op, Value), not done(Op, Slot).
live(Value, Slot) :- defines(Op, Value), not reads(_, Value), issues(Op, Slot).
:- registers(Class, Count), point(Slot), #sum { Size, Value : value(Value, Class, Size), live(Value, Slot) } > Count.

#show issues/2.

% ---- Implied rules ----
% These rules follow from the rest, but the solver would have to try every way to pack the slots to see it. Up to any
% slot, the micro-ops that have issued and the gaps add up to the slots. So it can learn how many gaps one part of the
% block needs, whatever its order, and add up the parts.

micro_op(Op, 0 .. Slots - 1) :- shape(Op, Slots, _, _), gap_range(_, _, _).
filled(Slot + Delay) :- issues(Op, Slot), micro_op(Op, Delay).

% gaps(Slot, Count): at least so many.
gaps(Slot, Least) :- gap_range(Slot, Least, _).
gaps(Slot, Count) :- gaps(Slot - 1, Count), gap_range(Slot, Least, _), Count > Least.
gaps(Slot, Count + 1) :- gaps(Slot - 1, Count), not filled(Slot), gap_range(Slot, _, Most), Count < Most.
:- gaps(Slot - 1, Most), not filled(Slot), gap_range(Slot, _, Most).

tally(Slot, micro_op(Op, Delay)) :-
    balance(Slot, _), micro_op(Op, Delay), by(Op, Slot - Delay), span(Op, _, Last), Slot - Delay < Last.
tally(Slot, gap(Count)) :- balance(Slot, _), gaps(Slot, Count), gap_range(Slot, Least, _), Count > Least.
:- balance(Slot, Count), #count { Item : tally(Slot, Item) } < Count.
:- balance(Slot, Count), #count { Item : tally(Slot, Item) } > Count.

% A loop's trip may begin in the cycle where the last one ends, so its gaps are also counted modulo the period.
occupied(Slot \ (Period * Width)) :- taken(Slot), period(Period), width(Width), spare(_).
:- spare(Count), #count { Slot : slot(Slot), not occupied(Slot) } > Count.

% As with slots, it helps to know how often a unit may stand idle.
in_use(Unit, Cycle, Some) :-
    idle(Unit, _), units(Unit, Count), Some = 1 .. Count, period(Period), Cycle = 0 .. Period - 1,
    #count { Op, Unfolded : busy(Unit, Cycle, Op, Unfolded) } >= Some.
:- idle(Unit, Most), units(Unit, Count), period(Period),
   #count { Cycle, Some : Cycle = 0 .. Period - 1, Some = 1 .. Count, not in_use(Unit, Cycle, Some) } > Most.
