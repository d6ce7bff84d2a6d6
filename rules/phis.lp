% A phi picks a value by the edge that control came along.

%! phi-parents
% A phi has exactly one input for each predecessor of its block, unreachable ones included.

message(missing_parent(phi, block, pred), "{phi} has no input for {pred}, which branches to {block}").
violation("phi-parents", missing_parent(Phi, Block, Pred)) :-
    phi(Phi), at(Phi, Block), branch(Pred, Block), not incoming(Phi, _, Pred).

message(false_parent(phi, block, pred), "{phi} has an input for {pred}, which does not branch to {block}").
violation("phi-parents", false_parent(Phi, Block, Pred)) :-
    incoming(Phi, _, Pred), at(Phi, Block), not branch(Pred, Block).

message(repeated_parent(phi, pred), "{phi} has more than one input for {pred}").
violation("phi-parents", repeated_parent(Phi, Pred)) :-
    incoming(Phi, Index, Pred), incoming(Phi, Other, Pred), Index < Other.

%! phi-input-dominates
% A phi uses each input at the end of that input's predecessor, not in its own block. So the
% definition dominates the predecessor, and may stand after the phi in the file.

asked(Home, Pred) :- phi_uses(_, Value, Pred), at(Value, Home), Home != Pred.

message(undominated_input(phi, value, home, pred),
    "{phi} takes {value} from {pred}, but {value} is defined in {home}, which does not dominate {pred}").
note(undominated_input, value, "{value} is defined here").
detour(undominated_input, pred, home).
violation("phi-input-dominates", undominated_input(Phi, Value, Home, Pred)) :-
    phi_uses(Phi, Value, Pred), at(Value, Home), Home != Pred,
    at(Phi, Block), reachable(Block), reachable(Pred), not dominates(Home, Pred).
