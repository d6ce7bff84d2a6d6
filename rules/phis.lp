% A phi picks a value by the edge that control came along.

%! phi-parents
% A phi has exactly one input for each predecessor of its block, unreachable ones included.

phi_parent(Phi, Pred) :- incoming(Phi, _, Pred, _).
phi_block(Phi, Block) :- phi(Phi), at(Phi, Block).

message(missing_parent(phi, block, pred), "{phi} has no input for {pred}, which branches to {block}").
violation("phi-parents", missing_parent(Phi, Block, Pred)) :-
    phi_block(Phi, Block), branch(Pred, Block), not phi_parent(Phi, Pred).

message(false_parent(phi, block, pred), "{phi} has an input for {pred}, which does not branch to {block}").
violation("phi-parents", false_parent(Phi, Block, Pred)) :-
    phi_block(Phi, Block), phi_parent(Phi, Pred), not branch(Pred, Block).

message(repeated_parent(phi, pred), "{phi} has more than one input for {pred}").
violation("phi-parents", repeated_parent(Phi, Pred)) :-
    incoming(Phi, Index, Pred, _), incoming(Phi, Other, Pred, _), Index < Other.

%! phi-input-dominates
% A phi uses each input at the end of that input's predecessor, not in its own block. So the
% definition dominates the predecessor, and may stand after the phi in the file.

carried(Phi, Value, Home, Pred) :- incoming(Phi, _, Pred, Value), at(Value, Home), Home != Pred.

asked(Home, Pred) :- carried(_, _, Home, Pred).

message(undominated_input(phi, value, home, pred),
    "{phi} takes {value} from {pred}, but {value} is defined in {home}, which does not dominate {pred}").
note(undominated_input, value, "{value} is defined here").
detour(undominated_input, pred, home).
violation("phi-input-dominates", undominated_input(Phi, Value, Home, Pred)) :-
    carried(Phi, Value, Home, Pred), not dominates(Home, Pred),
    reachable(Pred), phi_block(Phi, Block), reachable(Block).
