% Structured control flow: headers, back edges and exits (SPIR-V specification, 2.11).
% merges.lp and constructs.lp explain the terms, and switches.lp has the rules for switches. A block that the
% structural graph does not reach is exempt, unless a rule says otherwise.

applies_to(structured).

#defined back_edge/2. % back_edge(From, To): a branch to a block that a depth-first walk has not yet left
#defined rank/2.      % rank(Block, Index): reverse post-order of that walk of the structural graph

% ---- Headers ----

%! header-dominates-merge
% Every path to a merge block comes through its header, and the two are different blocks. Here a path
% may also step from any header straight to its merge block or its continue target.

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
% Each back edge ends at a block that has an OpLoopMerge, even in unreachable code. The usual cause of this
% fault is a pass, such as inlining, that splits a loop header and leaves the OpLoopMerge in the lower half.

latch(Header, Latch) :- back_edge(Latch, Header), loop_header(Header), structurally_reachable(Header).

% The back edge starts inside a loop whose own header has no back edge, so that header probably has the
% OpLoopMerge that belongs at the end of this edge.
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
% Exactly one block branches back to a loop header. That block is needed even if the loop never repeats
% and nothing branches to it.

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
% Every path to the block that branches back to a loop header comes through the loop's continue target.

message(latch_outside_continue(branch_of(latch), merge_of(header), target),
    "the back edge from {latch} to {header} does not start in the continue construct at {target}").
note(latch_outside_continue, header, "the loop names {target} as its continue target here").
detour(latch_outside_continue, latch, target).
violation("continue-dominates-back-edge", latch_outside_continue(Latch, Header, Target)) :-
    latch(Header, Latch), continue_target(Header, Target), not ends_in(Latch, continue(Header)).

%! continue-from-loop
% A continue target is entered only from its own loop. So if a loop is unreachable, its continue target
% has to be unreachable too.

message(undominated_continue(merge_of(header), target),
    "the continue target {target} can be entered from outside the loop at {header}").
detour(undominated_continue, target, header).
violation("continue-from-loop", undominated_continue(Header, Target)) :-
    continue_target(Header, Target), structurally_reachable(Header), not structural_parent(Target, Header).
violation("continue-from-loop", undominated_continue(Header, Target)) :-
    continue_target(Header, Target), structurally_reachable(Target), not structurally_reachable(Header).

%! back-edge-postdominates
% Every path from a loop's continue target arrives at the block that branches back to the header. So no
% block on the way may break out of the loop, return or kill the invocation. It also follows that a header
% can be its own continue target only if the loop has no other block.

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
% A branch leaves a construct only in the ways that `if`, `break` and `continue` can. From a selection
% it may go to the selection's own merge block, or to the merge block or the continue target of the innermost
% loop. From a selection that is no switch, it may also go to the merge block of the innermost switch, if no
% loop lies between the two. From a loop it may go to the loop's merge block or its continue target. The
% block that branches back to the header may otherwise go only to the loop's merge block. Returning from
% the function does not count as such a branch.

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
% A conditional branch needs an OpSelectionMerge, unless one of its two ways is like a break or a continue.
% To be exact, take the blocks in reverse post-order. At least one of the two targets must have been named
% already: as a merge block, as a continue target, or as a target of an earlier conditional branch or switch.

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
