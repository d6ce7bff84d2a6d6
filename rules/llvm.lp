% What LLVM's verifier asks of a schedule beyond the common rules. Exception pads are in exceptions.lp, and
% convergence tokens in convergence.lp. A debug record is a marker, and counts for nothing in any of these.

applies_to(llvm).

#defined opcode/2.        % opcode(Node, "ret"): for the instructions that these rules ask about
#defined last_call/2.     % last_call(Call, "ret" | "unreachable"): nothing but that exit may follow the call
#defined escorts/2.       % escorts(Node, Call): Node may come between them all the same, as one bitcast may
#defined call_result/2.   % call_result(Call, Value): the call itself, or its bitcast
#defined returns/2.       % returns(Return, Value): a constant is -1; void, undef and poison are not listed
#defined invoke_result/2. % invoke_result(Node, Block): Node stands for the result of the invoke that ends Block
#defined phi_entries/4.   % phi_entries(Phi, Pred, Entries, Edges): where either is more than one
#defined asm_landing/2.   % asm_landing(Node, Callbr): a call of llvm.callbr.landingpad
#defined kills_for/2.     % kills_for(Callbr, Block): where a callbr of llvm.amdgcn.kill sends the lanes that end
#defined address_taken/1. % address_taken(Block): a blockaddress names this entry block

% LLVM lets blocks stand in any order.
any_layout.

%! musttail-last
% A musttail call stands directly before the return of its result, with at most one bitcast between
% them. Likewise a return follows llvm.experimental.deoptimize, and `unreachable` follows llvm.amdgcn.cs.chain.

% Only what may follow the call stands between it and this index.
clear_until(Call, Block, Index + 1) :- last_call(Call, _), position(Call, Block, Index).
clear_until(Call, Block, Index + 1) :- next_to(Call, Node, Block, Index), marker(Node).
clear_until(Call, Block, Index + 1) :- next_to(Call, Node, Block, Index), escorts(Node, Call).

next_to(Call, Node, Block, Index) :- clear_until(Call, Block, Index), position(Node, Block, Index).

message(after_musttail(next, call), "{next} stands after {call}, a tail call that has to leave the function at once").
note(after_musttail, call, "{call} is here").
violation("musttail-last", after_musttail(Next, Call)) :-
    next_to(Call, Next, _, _), not terminator(Next), not marker(Next), not escorts(Next, Call).

message(musttail_goes_on(exit, call),
    "{call} is a tail call that has to leave the function at once, but {exit} follows it").
note(musttail_goes_on, call, "{call} is here").
violation("musttail-last", musttail_goes_on(Exit, Call)) :-
    next_to(Call, Exit, _, _), terminator(Exit), last_call(Call, Opcode), not opcode(Exit, Opcode).

message(musttail_result_lost(return, call), "{return} follows a tail call, and so has to return the result of {call}").
note(musttail_result_lost, call, "{call} is here").
violation("musttail-last", musttail_result_lost(Return, Call)) :-
    next_to(Call, Return, _, _), call_result(Call, Result), returns(Return, Value), Value != Result.

% ---- Debug records ----

%! debug-record-among-phis
% A debug record stands after the phis of its block. LLVM accepts a module where it does not, but then
% drops all of its debug information, so this is a warning.

before_record(Record, Block, Index + 1) :- marker(Record), position(Record, Block, Index), open_at(Block, Index).

message(record_before_phi(record, phi),
    "{record} stands before the phi {phi}, so LLVM drops the module's debug information").
warning("debug-record-among-phis", record_before_phi(Record, Phi)) :-
    before_record(Record, Block, Index), position(Phi, Block, Index), phi(Phi).

% ---- Results that exist on one edge only ----

% The result of an invoke exists only on its normal edge. If other paths join there, only a phi can take it.
other_way_in(Result, Block, Pred) :- invoke_result(Result, From), at(Result, Block), branch(Pred, Block), Pred != From.
asked(Block, Pred) :- other_way_in(_, Block, Pred).

takes_result(User, Result) :- invoke_result(Result, _), uses(User, Result).
takes_result(Phi, Result) :- invoke_result(Result, _), incoming(Phi, _, Pred, Result), reachable(Pred).

message(off_the_edge(user, result, pred),
    "{user} uses {result}, but the way through {pred} does not come from its invoke").
violation("use-before-def", off_the_edge(User, Result, Pred)) :-
    takes_result(User, Result), other_way_in(Result, Block, Pred), reachable(Pred), not dominates(Block, Pred).

%! callbr-targets
% llvm.callbr.landingpad is the very first instruction of a block that only its callbr leads to, by an
% indirect edge. The indirect target of llvm.amdgcn.kill holds nothing but `unreachable`.

callbr_block(Block) :- asm_landing(Node, _), at(Node, Block).
callbr_block(Block) :- kills_for(_, Block).

only_markers_before(Block, 0) :- callbr_block(Block).
only_markers_before(Block, Index + 1) :- only_markers_before(Block, Index), position(Node, Block, Index), marker(Node).
first_instruction(Block, Node) :- only_markers_before(Block, Index), position(Node, Block, Index), not marker(Node).

message(late_asm_landing(node, first, block), "{node} has to be the first instruction of {block}, but {first} is").
violation("callbr-targets", late_asm_landing(Node, First, Block)) :-
    asm_landing(Node, _), at(Node, Block), first_instruction(Block, First), First != Node.

lands_from(Node, From, Block) :- asm_landing(Node, Callbr), at(Callbr, From), at(Node, Block).
lands_well(Node) :- lands_from(Node, From, Block), target(From, Index, Block), Index > 0, not shared_landing(Node).
shared_landing(Node) :- lands_from(Node, From, Block), branch(Other, Block), Other != From.

message(stray_asm_landing(node, callbr, block),
    "{node} stands in {block}, which has to be an indirect target of {callbr} and of nothing else").
note(stray_asm_landing, callbr, "{callbr} is here").
violation("callbr-targets", stray_asm_landing(Node, Callbr, Block)) :-
    asm_landing(Node, Callbr), at(Node, Block), not lands_well(Node).

message(after_kill(node, block, callbr), "{node} stands in {block}, which only the lanes that {callbr} ends can reach").
violation("callbr-targets", after_kill(Node, Block, Callbr)) :-
    kills_for(Callbr, Block), first_instruction(Block, Node), not opcode(Node, "unreachable").

% ---- Edges ----

message(miscounted_edges(phi, pred), "{phi} has to list {pred} once for each edge from there").
violation("phi-parents", miscounted_edges(Phi, Pred)) :- phi_entries(Phi, Pred, Entries, Edges), Entries != Edges.

message(addressed_entry(block), "a blockaddress names the entry block {block}, which nothing may branch to").
violation("entry-not-targeted", addressed_entry(Block)) :- address_taken(Block), entry(Block).
