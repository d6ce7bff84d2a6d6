% What LLVM's verifier asks of a schedule beyond the common rules. It lets blocks stand in any order.

#defined pad/1.           % pad(Node): a landingpad, catchswitch, catchpad or cleanuppad
#defined last_call/1.     % last_call(Node): a musttail call, or one that deoptimises
#defined cast/1.          % cast(Node): a bitcast
#defined invoke_result/2. % invoke_result(Node, Block): Node opens the normal way out of the invoke that ends Block
#defined phi_entries/4.   % phi_entries(Phi, Pred, Entries, Edges): where either is more than one

any_layout.

%! pad-first
% A landing pad comes first in its block, after the phis.

message(late_pad(pad, block), "{pad} has to come first in {block}, after its phis").
violation("pad-first", late_pad(Pad, Block)) :- pad(Pad), position(Pad, Block, Index), not open_at(Block, Index).

%! musttail-last
% A musttail call stands directly before its return, with at most a cast of its result between them.

after_last_call(Call, Next) :- last_call(Call), position(Call, Block, Index), position(Next, Block, Index + 1).

message(after_musttail(next, call), "{next} stands between the musttail call {call} and its return").
violation("musttail-last", after_musttail(Next, Call)) :-
    after_last_call(Call, Next), not terminator(Next), not casts_result(Next, Call).
violation("musttail-last", after_musttail(Next, Call)) :-
    after_last_call(Call, Cast), casts_result(Cast, Call),
    position(Cast, Block, Index), position(Next, Block, Index + 1), not terminator(Next).

casts_result(Cast, Call) :- last_call(Call), uses(Cast, Call), cast(Cast).

% The result of an invoke exists only on its normal edge. If other paths join there, only a phi can take it.
other_way_in(Result, Block, Pred) :- invoke_result(Result, From), at(Result, Block), branch(Pred, Block), Pred != From.
asked(Block, Pred) :- other_way_in(_, Block, Pred).

takes_result(User, Result) :- invoke_result(Result, _), uses(User, Result).
takes_result(Phi, Result) :- invoke_result(Result, _), incoming(Phi, _, Pred, Result), reachable(Pred).

message(off_the_edge(user, result, pred), "{user} uses {result}, but the way through {pred} does not come from its invoke").
violation("use-before-def", off_the_edge(User, Result, Pred)) :-
    takes_result(User, Result), other_way_in(Result, Block, Pred), reachable(Pred), not dominates(Block, Pred).

message(miscounted_edges(phi, pred), "{phi} has to list {pred} once for each edge from there").
violation("phi-parents", miscounted_edges(Phi, Pred)) :- phi_entries(Phi, Pred, Entries, Edges), Entries != Edges.
