% Order inside a block: phis or variables, then the body, then the merge instruction, then the terminator.

% ---- Dependencies ----
% Each of these rules looks up the two positions one at a time. If one clause held both, the grounder might
% try every pair of nodes in a block.

% In a given schedule, nearly every use stands below its definition or in another block, and cannot break
% these rules. To save time, `verify` states checked_use itself, and leaves those out.
checked_use(User, Value) :- uses(User, Value).

used_at(User, Block, Index, Value) :- checked_use(User, Value), position(User, Block, Index).
waits_at(Node, Block, Index, Earlier) :- after(Node, Earlier), position(Node, Block, Index).

message(early_use(user, value, block), "{user} uses {value} before it is defined, later in {block}").
note(early_use, value, "{value} is defined here").
violation("use-before-def", early_use(User, Value, Block)) :-
    used_at(User, Block, Use, Value), position(Value, Block, Definition), Use < Definition.

message(own_use(user), "{user} uses its own result").
violation("use-before-def", own_use(User)) :- checked_use(User, User).

message(early_effect(node, earlier, block),
    "{node} has to come after {earlier}, but stands before it in {block}").
note(early_effect, earlier, "{earlier} is here").
violation("effect-order", early_effect(Node, Earlier, Block)) :-
    waits_at(Node, Block, Index, Earlier), position(Earlier, Block, Other), Index <= Other.

%! order-if-together
% A node that moves into a block keeps ahead of, or behind, certain nodes there. For instance, a load that
% was set free can enter a block that overwrites its memory, as long as it stays ahead of the store.

#defined has_own_rule/2. % has_own_rule(Node, Later): a rule of the IR reports this pair, in its own words

wants_ahead(Node, Block, Index, Later) :- ahead_of(Node, Later), position(Node, Block, Index).
wants_behind(Node, Block, Index, Earlier) :- behind(Node, Earlier), position(Node, Block, Index).

message(too_late(node, later, block), "{node} may stand in {block} only ahead of {later}").
note(too_late, later, "{later} is here").
violation("order-if-together", too_late(Node, Later, Block)) :-
    wants_ahead(Node, Block, Index, Later), position(Later, Block, Other), Other < Index,
    not has_own_rule(Node, Later).

message(too_early(node, earlier, block), "{node} may stand in {block} only behind {earlier}").
note(too_early, earlier, "{earlier} is here").
violation("order-if-together", too_early(Node, Earlier, Block)) :-
    wants_behind(Node, Block, Index, Earlier), position(Earlier, Block, Other), Index < Other.

%! glued
% Nothing is placed between two nodes that have to follow one another directly, such as a musttail call
% and its return.

message(interrupted(node, previous), "{node} has to stand directly after {previous}").
note(interrupted, previous, "{previous} is here").
violation("glued", interrupted(Node, Previous)) :-
    glued(Node, Previous), position(Node, Block, Index), not position(Previous, Block, Index - 1).

% ---- The top of a block ----

opener(Node) :- phi(Node).
opener(Node) :- variable(Node).
opener(Node) :- marker(Node).

% open_at(Block, Index): only phis, variables and markers stand in the block before this index.
open_at(Block, 0) :- block(Block).
open_at(Block, Index + 1) :- open_at(Block, Index), position(Node, Block, Index), opener(Node).

% Node is an opener that comes too late, and First is where the body begins.
late_opener(Node, Block) :- opener(Node), position(Node, Block, Index), not open_at(Block, Index).
stranded(Node, First, Block) :-
    late_opener(Node, Block), open_at(Block, Start), position(First, Block, Start), not opener(First).

%! phi-first
% Phis come first in their block, because they all take effect at once, as control enters it. Only
% debug markers may stand among them. In SPIR-V and LLVM, the entry block has no phis.

message(late_phi(phi, first, block), "the phi {phi} stands after {first}, but phis have to open {block}").
note(late_phi, first, "the body of {block} begins here").
violation("phi-first", late_phi(Phi, First, Block)) :- phi(Phi), stranded(Phi, First, Block).

message(entry_phi(phi, block), "the phi {phi} stands in the entry block {block}, which no edge leads to").
violation("phi-first", entry_phi(Phi, Block)) :- closed_entry, phi(Phi), at(Phi, Block), entry(Block).

%! variable-first
% A function's variables come first in its entry block.

message(late_variable(variable, first, block),
    "the variable {variable} stands after {first}, but variables have to open {block}").
note(late_variable, first, "the body of {block} begins here").
violation("variable-first", late_variable(Variable, First, Block)) :-
    variable(Variable), stranded(Variable, First, Block), entry(Block).

message(inner_variable(variable, block), "the variable {variable} stands in {block}, not in the entry block").
violation("variable-first", inner_variable(Variable, Block)) :-
    variable(Variable), at(Variable, Block), not entry(Block).

% ---- The end of a block ----

closer(Node) :- terminator(Node).
closer(Node) :- merge_instruction(Node).
closer(Node) :- loop_control(Node).

place_after(Node, Block, Index + 1) :- closer(Node), position(Node, Block, Index).
directly_after(Next, Node, Block) :- place_after(Node, Block, Index), position(Next, Block, Index).

%! terminator-last
% A terminator ends its block. Whatever stood after it would never run.

message(past_terminator(node, terminator, block), "{node} stands after {terminator}, which ends {block}").
note(past_terminator, terminator, "{block} ends here").
violation("terminator-last", past_terminator(Node, Terminator, Block)) :-
    terminator(Terminator), directly_after(Node, Terminator, Block).

%! merge-before-branch
% A merge instruction stands directly before its block's terminator; not even a line marker comes
% between them. So a block has at most one. A loop merge goes with a branch of one or two ways, a
% selection merge with a conditional branch or a switch.

message(early_merge(merge, next, block),
    "{merge} has to stand directly before the branch that ends {block}, but {next} follows it").
note(early_merge, next, "{next} is here").
violation("merge-before-branch", early_merge(Merge, Next, Block)) :-
    merge_instruction(Merge), directly_after(Next, Merge, Block), not terminator(Next).

%! loop-control-last
% OpLoopControlINTEL stands directly before its block's branch, as a merge instruction would. Its
% extension asks for this, but spirv-val does not check it, so it is a warning.

#defined loop_control/1. % loop_control(Node)

message(early_loop_control(control, next, block),
    "{control} should stand directly before the branch that ends {block}, but {next} follows it").
warning("loop-control-last", early_loop_control(Control, Next, Block)) :-
    loop_control(Control), directly_after(Next, Control, Block), not terminator(Next).
