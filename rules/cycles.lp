% Explains why `solve` can find no order for some nodes. `verify` does not need this file, because in a given
% schedule the nodes of a cycle always break a rule about uses.

applies_to(dependency_cycles).

#defined suspect/1. % suspect(Node): worth searching from; searching from every node is quadratic

%! dependency-cycle
% Nodes that wait for one another in a ring can never be put in order. A value that goes round a loop
% has to pass through a phi.

waits_for(Node, Other) :- uses(Node, Other).
waits_for(Node, Other) :- after(Node, Other).

waits_through(Start, Next, Next) :- suspect(Start), waits_for(Start, Next).
waits_through(Start, Next, Further) :- waits_through(Start, Next, Node), Node != Start, waits_for(Node, Further).

message(cycle(node, next),
    "{node} waits for {next}, which in turn waits for {node}; only a phi may close a cycle").
note(cycle, next, "{next} is here").
violation("dependency-cycle", cycle(Start, Next)) :- waits_through(Start, Next, Start).
