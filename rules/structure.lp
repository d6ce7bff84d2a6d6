% Structured control flow: headers, back edges and exits (SPIR-V specification, 2.11).
% The terms come from merges.lp and constructs.lp; switches are in switches.lp. Blocks that the structural graph
% does not reach are exempt, unless a rule says otherwise.

#defined back_edge/2. % back_edge(From, To): a branch to a block that a depth-first walk has not yet left
#defined rank/2.      % rank(Block, Index): reverse post-order of that walk of the structural graph

% ---- Headers ----

%! header-dominates-merge
% A header strictly and structurally dominates its merge block: no path arrives at the end of a
% construct without having entered it.

message(undominated_merge(merge_of(header), merge),
    "{header} does not strictly dominate its merge block {merge}").
note(undominated_merge, merge, "{merge} is here").
detour(undominated_merge, merge, header).
violation("header-dominates-merge", undominated_merge(Header, Merge)) :-
    merge(Header, Merge), structurally_reachable(Header),
    not structural_parent(Merge, Header), not merges_at_continue(Header, Merge, _).

%! nested-merge-inside
% A construct that contains a header contains that header's merge block too. In particular a loop's
% continue target cannot double as the merge block of a selection or loop inside it.

merges_at_continue(Header, Merge, Loop) :-
    merge(Header, Merge), continue_target(Loop, Merge), Loop != Header,
    structurally_reachable(Header), structurally_reachable(Loop).

message(merge_at_continue(merge_of(header), merge, merge_of(loop)),
    "{header} names {merge} as its merge block, but {merge} is the continue target of the loop at {loop}").
note(merge_at_continue, loop, "the loop begins here").
violation("nested-merge-inside", merge_at_continue(Header, Merge, Loop)) :- merges_at_continue(Header, Merge, Loop).

% ---- Loops ----

%! back-edge-to-loop
% Each back edge, in dead code too, ends at a block with a loop merge. The usual fault is a header
% that was split, by inlining for instance, with the merge instruction left in the lower half.

latch(Header, Latch) :- back_edge(Latch, Header), loop_header(Header), structurally_reachable(Header).

% The back edge comes from the continue target of a loop merge that has no back edge of its own.
misplaced_loop_merge(From, To, Header) :-
    back_edge(From, To), not loop_header(To),
    ends_in(From, (continue(Header); loop(Header))), not latch(Header, _).

message(back_edge_misses_merge(branch_of(from), to, merge_of(header)),
    "the back edge from {from} ends at {to}, but the OpLoopMerge is in {header}").
note(back_edge_misses_merge, to, "the loop begins here, at {to}").
note(back_edge_misses_merge, header, "the OpLoopMerge is here").
violation("back-edge-to-loop", back_edge_misses_merge(From, To, Header)) :- misplaced_loop_merge(From, To, Header).

message(back_edge_without_merge(branch_of(from), to),
    "the back edge from {from} ends at {to}, which has no OpLoopMerge").
note(back_edge_without_merge, to, "the loop begins here").
violation("back-edge-to-loop", back_edge_without_merge(From, To)) :-
    back_edge(From, To), not loop_header(To), not misplaced_loop_merge(From, To, _).

%! one-back-edge
% Exactly one block branches back to a loop header, even if no real path reaches that block.

message(no_back_edge(merge_of(header)), "{header} has an OpLoopMerge, but no back edge ends there").
violation("one-back-edge", no_back_edge(Header)) :-
    loop_header(Header), structurally_reachable(Header),
    not latch(Header, _), not misplaced_loop_merge(_, _, Header).

message(two_back_edges(branch_of(other), branch_of(latch), merge_of(header)),
    "both {latch} and {other} branch back to {header}").
note(two_back_edges, latch, "the other back edge starts here").
violation("one-back-edge", two_back_edges(Other, Latch, Header)) :-
    latch(Header, Latch), latch(Header, Other), Latch < Other.

%! continue-dominates-back-edge
% The continue target structurally dominates the back-edge block: every trip round the loop passes it.

message(latch_outside_continue(branch_of(latch), merge_of(header), target),
    "the back edge from {latch} to {header} does not start in the continue construct at {target}").
note(latch_outside_continue, header, "the loop names {target} as its continue target here").
detour(latch_outside_continue, latch, target).
violation("continue-dominates-back-edge", latch_outside_continue(Latch, Header, Target)) :-
    latch(Header, Latch), continue_target(Header, Target), not ends_in(Latch, continue(Header)).

%! continue-from-loop
% A continue target is entered only from its own loop. So if the loop is dead code, its target is too.

message(undominated_continue(merge_of(header), target),
    "the continue target {target} can be entered from outside the loop at {header}").
detour(undominated_continue, target, header).
violation("continue-from-loop", undominated_continue(Header, Target)) :-
    continue_target(Header, Target), structurally_reachable(Header), not structural_parent(Target, Header).
violation("continue-from-loop", undominated_continue(Header, Target)) :-
    continue_target(Header, Target), structurally_reachable(Target), not structurally_reachable(Header).

%! back-edge-postdominates
% The back-edge block structurally post-dominates the continue target: every path from the continue
% target gets there. So no other block of the continue construct breaks, returns or kills, and a header
% is its own continue target only in a loop of one block.

message(header_continues(merge_of(header), branch_of(latch)),
    "{header} is its own continue target, which only a loop of one block may be, but the back edge starts at {latch}").
violation("back-edge-postdominates", header_continues(Header, Latch)) :-
    loop_merge(Header, _, Header), latch(Header, Latch), Latch != Header.

continuing(continue(Header), Header) :- continue_target(Header, _).
continuing(Inner, Header) :- nested(Inner, Outer), continuing(Outer, Header).

message(continue_returns(branch_of(block), merge_of(header)),
    "{block} leaves the function from the continue construct of the loop at {header}").
violation("back-edge-postdominates", continue_returns(Block, Header)) :-
    continuing(Construct, Header), inside(Block, Construct), not branch(Block, _).

message(continue_breaks(branch_of(block), merge_of(header)),
    "{block} breaks out of the continue construct of the loop at {header}, which only the back-edge block may do").
violation("back-edge-postdominates", continue_breaks(Block, Header)) :-
    continuing(Construct, Header), ends_in(Block, Construct),
    merge(Header, Merge), branch(Block, Merge), not back_edge(Block, _).

% ---- Exits ----

%! structured-exit
% A selection is left for its own merge block, for the merge block or continue target of the innermost
% loop, or (unless it is a switch) for the merge block of the innermost switch inside that loop. A loop
% is left for its merge block or continue target. The back-edge block goes to the header or to the
% loop's merge block. Returning is not an exit.

loop_exit(loop(Header), Merge) :- loop_merge(Header, Merge, _).
loop_exit(loop(Header), Target) :- continue_target(Header, Target).
loop_exit(continue(Header), Merge) :- loop_merge(Header, Merge, _).
loop_exit(selection(Header), To) :- nested(selection(Header), Outer), loop_exit(Outer, To).

switch_exit(selection(Header), Merge) :- selection_merge(Header, Merge), switch(Header).
switch_exit(selection(Header), To) :- nested(selection(Header), Outer), switch_exit(Outer, To), not switch(Header).

exit(selection(Header), Merge) :- selection_merge(Header, Merge).
exit(Construct, To) :- loop_exit(Construct, To).
exit(Construct, To) :- switch_exit(Construct, To).

% A forward branch either stays in its construct or takes one of that construct's exits.
starts_in(From, To, Construct) :- branch(From, To), ends_in(From, Construct).
stays(From, To) :- starts_in(From, To, Construct), inside(To, Construct), not declared(To).
strays(From, To, Construct) :-
    starts_in(From, To, Construct), not back_edge(From, To), not stays(From, To), not exit(Construct, To).

message(stray_exit(branch_of(from), to, merge_of(header)),
    "{from} leaves the construct headed by {header} for {to}, which is not one of its exits").
note(stray_exit, header, "the construct begins here").
violation("structured-exit", stray_exit(From, To, Header)) :-
    strays(From, To, (selection(Header); loop(Header); continue(Header))).

message(latch_goes_on(branch_of(latch), to, merge_of(header)),
    "the back-edge block {latch} branches to {to}, which is neither the header {header} nor its merge block").
violation("structured-exit", latch_goes_on(Latch, To, Header)) :-
    latch(Header, Latch), stays(Latch, To), To != Header.

%! construct-single-entry
% A construct is entered only through its header.

message(side_entry(branch_of(from), to),
    "{from} branches to {to}, inside a construct whose header it has not come through").
violation("construct-single-entry", side_entry(From, To)) :- strays(From, To, body(_)).

% ---- Branches that need a merge instruction ----

%! selection-needs-merge
% Without a selection merge, a conditional branch opens at most one new path. Its other target has to
% be known already, in reverse post-order: as a merge block, a continue target, or the target of an
% earlier conditional branch or switch. That is how a break or a continue gets by without a merge.

announces(Header, Merge) :- merge(Header, Merge).
announces(Header, Target) :- loop_merge(Header, _, Target).

mentions(Other, To) :- announces(Other, To), structurally_reachable(Other).
mentions(Other, To) :- target(Other, _, To), structurally_reachable(Other).

unmerged(Block) :- two_way(Block), structurally_reachable(Block), not selection_merge(Block, _).

unmerged_way(Block, To) :- unmerged(Block), branch(Block, To).
first_mention(To, First) :- unmerged_target(To), First = #min { Index : mentions(Other, To), rank(Other, Index) }.
unmerged_target(To) :- unmerged_way(_, To).

known(Block, To) :- unmerged(Block), announces(Block, To).
known(Block, To) :- unmerged_way(Block, To), first_mention(To, First), rank(Block, Index), First < Index.

message(unmerged_branch(branch_of(block), one, other),
    "{block} branches to {one} and {other} without a selection merge, and neither is a break or a continue").
violation("selection-needs-merge", unmerged_branch(Block, One, Other)) :-
    unmerged(Block), target(Block, 0, One), target(Block, 1, Other), One != Other,
    not known(Block, One), not known(Block, Other).

%! maximal-reconvergence-joins
% Under the MaximallyReconvergesKHR execution mode, paths join only at loop headers, merge blocks,
% continue targets and switch targets.

may_join(Block) :- loop_header(Block).
may_join(Block) :- announces(_, Block).
may_join(Block) :- switch(Header), branch(Header, Block).

undeclared_join(Block) :- block(Block), not may_join(Block), #count { From : branch(From, Block) } > 1.

message(joins_undeclared(block),
    "paths join at {block}, which is no loop header, merge block, continue target or case").
violation("maximal-reconvergence-joins", joins_undeclared(Block)) :- maximal_reconvergence, undeclared_join(Block).
