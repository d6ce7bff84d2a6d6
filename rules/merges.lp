% A merge instruction marks its block as the header of a selection or a loop, and names the merge block,
% where the paths from the header join again. A loop's also names the continue target, where each trip ends.
%
% The rules here look only at the instructions themselves. They hold in unreachable code too, and in a SPIR-V
% kernel, whose control flow need not be structured. structure.lp has the rules for shaders.

#defined selection_merge/2. % selection_merge(Header, Merge)
#defined loop_merge/3.      % loop_merge(Header, Merge, ContinueTarget)

merge(Header, Merge) :- selection_merge(Header, Merge).
merge(Header, Merge) :- loop_merge(Header, Merge, _).

loop_header(Header) :- loop_merge(Header, _, _).

two_way(Block) :- target(Block, 1, _), not switch(Block).

message(misfit_selection(merge_of(header)),
    "{header} has a selection merge, but ends in neither a conditional branch nor a switch").
violation("merge-before-branch", misfit_selection(Header)) :-
    selection_merge(Header, _), not two_way(Header), not switch(Header).

message(misfit_loop(merge_of(header)),
    "{header} has a loop merge, but does not end in a branch of one or two ways").
violation("merge-before-branch", misfit_loop(Header)) :- loop_header(Header), switch(Header).
violation("merge-before-branch", misfit_loop(Header)) :- loop_header(Header), not branch(Header, _).

%! merge-unique
% No block is the merge block of two headers. Constructs that end together need a block each.

message(shared_merge(merge_of(header), merge_of(other), merge),
    "{header} names {merge} as its merge block, and so does {other}").
note(shared_merge, other, "{other} is here").
violation("merge-unique", shared_merge(Header, Other, Merge)) :-
    merge(Header, Merge), merge(Other, Merge), Other < Header.

%! loop-merge-operands
% A loop's merge block is neither its header nor its continue target.

message(own_loop_merge(merge_of(header)), "the loop at {header} names its own header as its merge block").
violation("loop-merge-operands", own_loop_merge(Header)) :- loop_merge(Header, Header, _).

message(merge_is_continue(merge_of(header), merge),
    "the loop at {header} names {merge} as both merge block and continue target").
violation("loop-merge-operands", merge_is_continue(Header, Merge)) :- loop_merge(Header, Merge, Merge).
