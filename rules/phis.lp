% A phi picks a value by the edge that control came along. That each input exists there is in dominance.lp.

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
    incoming(Phi, Index, Pred, Value), incoming(Phi, Other, Pred, OtherValue), Index < Other.
