% Orders a window of consecutive nodes in a block, so that the most values that are live at once are as few as can be.
% A value is live from its definition until its last reader has run. Step 0 runs the first node.
%
% A better order is worth having even where the proof never comes.
% clingo options: --opt-strategy=bb

#defined may_run/2. % may_run(Node, Step): a step that its dependencies leave it
#defined before/2.  % before(Earlier, Later)
#defined reads/2.   % reads(User, Value)
#defined value/2.   % value(Value, Registers): it may be live in the window, but not all the way through
#defined outside/1. % outside(Value): defined above the window, and read for the last time in it
#defined lasting/1. % lasting(Value): defined in the window, and needed below it
#defined gap/1.     % gap(Step): the point just after Step, other than the end
#defined limit/1.   % limit(Count): a peak that is worth avoiding

1 { runs(Node, Step) : may_run(Node, Step) } 1 :- may_run(Node, _).
:- may_run(_, Step), #count { Node : runs(Node, Step) } != 1.

done(Node, Step) :- runs(Node, Step).
done(Node, Step + 1) :- done(Node, Step), gap(Step).

:- before(Earlier, Later), runs(Later, Step), not done(Earlier, Step - 1).

exists(Value, Step) :- outside(Value), gap(Step).
exists(Value, Step) :- done(Value, Step), gap(Step).

live(Value, Step) :- exists(Value, Step), lasting(Value).
live(Value, Step) :- exists(Value, Step), reads(User, Value), not done(User, Step).

reached(Count) :- limit(Count), gap(Step), #sum { Size, Value : value(Value, Size), live(Value, Step) } >= Count.

#minimize { 1@1, Count : reached(Count) }.

#show runs/2.
