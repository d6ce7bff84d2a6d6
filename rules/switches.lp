% Switches and their case constructs (SPIR-V specification, 2.11). The terms come from constructs.lp.

applies_to(structured).

%! switch-needs-merge
% A switch has a selection merge.

message(unmerged_switch(branch_of(block)), "the switch in {block} has no selection merge").
violation("switch-needs-merge", unmerged_switch(Block)) :-
    switch(Block), structurally_reachable(Block), not merge(Block, _).

% case(Switch, Case): Case is a target, other than the merge block.
case(Switch, Case) :-
    switch(Switch), structurally_reachable(Switch), selection_merge(Switch, Merge),
    branch(Switch, Case), Case != Merge.

%! switch-dominates-cases
% Every path to a target of a switch comes through the switch. So a case cannot jump straight to the merge
% block or the continue target of the loop around it. It needs a block of its own, which then branches there.

message(undominated_case(branch_of(switch), case),
    "the switch in {switch} does not dominate its target {case}").
detour(undominated_case, case, switch).
violation("switch-dominates-cases", undominated_case(Switch, Case)) :-
    case(Switch, Case), not stays(Switch, Case).

% ---- Which case a block belongs to ----

switching(selection(Switch), Switch) :- case(Switch, _).
switching(Inner, Switch) :- nested(Inner, Outer), switching(Outer, Switch).

% Block lies in the switch, and does not begin a case.
mid_case(Switch, Block) :- switching(Construct, Switch), inside(Block, Construct), not case(Switch, Block).

mid_branch(Switch, From, To) :- mid_case(Switch, To), branch(From, To).
mid_edge(Switch, From, To) :- mid_branch(Switch, From, To).
mid_edge(Switch, From, To) :- mid_case(Switch, To), announces(From, To).

% in_case: the structural graph leads from Case to Block without entering another case.
% runs_in_case: the branches alone do.
in_case(Switch, Case, Case) :- case(Switch, Case).
in_case(Switch, Case, To) :- in_case(Switch, Case, From), mid_edge(Switch, From, To).

runs_in_case(Switch, Case, Case) :- case(Switch, Case).
runs_in_case(Switch, Case, To) :- runs_in_case(Switch, Case, From), mid_branch(Switch, From, To).

%! case-exit
% A case is left only for the start of another case, or by an exit of the switch. Two cases share no block.

message(shared_case_block(branch_of(from), to, case, other),
    "{from} leaves the case at {case} for {to}, which the case at {other} reaches too").
violation("case-exit", shared_case_block(From, To, Case, Other)) :-
    runs_in_case(Switch, Case, From), mid_branch(Switch, From, To),
    in_case(Switch, Other, To), Other != Case, not in_case(Switch, Other, From).

%! one-fallthrough
% A case falls into at most one other case, and at most one case falls into it.

enters_case(Switch, From, Case) :- case(Switch, Case), branch(From, Case).
falls(Switch, Case, Next) :- runs_in_case(Switch, Case, From), enters_case(Switch, From, Next), Next != Case.

message(falls_two_ways(case, one, other), "the case at {case} falls into both {one} and {other}").
violation("one-fallthrough", falls_two_ways(Case, One, Other)) :-
    falls(Switch, Case, One), falls(Switch, Case, Other), One < Other.

message(two_fall_in(case, one, other), "both {one} and {other} fall into the case at {case}").
violation("one-fallthrough", two_fall_in(Case, One, Other)) :-
    falls(Switch, One, Case), falls(Switch, Other, Case), One < Other.

%! fallthrough-order
% A case that falls through is listed in the switch directly before the case that it falls into.
% Labels that stand next to each other and share a target count as one. If a case falls into the default
% and the default falls into another case, those two cases have to be neighbours, unless the default is
% also listed as a case. The order of the blocks in the file plays no part.

listed(Switch, Index, Case) :- switch(Switch), target(Switch, Index, Case), Index > 0.
only_default(Switch, Case) :- switch(Switch), target(Switch, 0, Case), not listed(Switch, _, Case).

listed_next(Switch, Case, Next) :- falls(Switch, Case, Next), not only_default(Switch, Next).
listed_next(Switch, Case, Next) :- falls(Switch, Case, Default), only_default(Switch, Default), falls(Switch, Default, Next).

message(misordered_case(branch_of(switch), case, next),
    "the case at {case} falls into {next}, but the switch in {switch} does not list it directly before {next}").
violation("fallthrough-order", misordered_case(Switch, Case, Next)) :-
    listed_next(Switch, Case, Next), listed(Switch, Index, Case),
    not listed(Switch, Index + 1, Case), not listed(Switch, Index + 1, Next).
