% Whatever a node needs has to exist by the time that the node runs. Unreachable blocks never run, so they
% are exempt. This file covers needs that cross from one block to another; order.lp covers those inside a block.

%! use-before-def
% A value is defined on every path to each of its uses: earlier in the same block, or in a block that
% dominates the use. Either the definition has to move up, or the use down.

crosses(User, Value, Home, Block) :- uses(User, Value), at(User, Block), at(Value, Home), Home != Block.

asked(Home, Block) :- crosses(_, _, Home, Block).

message(undominated_use(user, value, home, block),
    "{user} uses {value} in {block}, but {value} is defined in {home}, which does not dominate {block}").
note(undominated_use, value, "{value} is defined here").
detour(undominated_use, block, home).
violation("use-before-def", undominated_use(User, Value, Home, Block)) :-
    crosses(User, Value, Home, Block),
    reachable(Block), not dominates(Home, Block).

%! phi-input-dominates
% Each input of a phi is defined by the end of the predecessor that it comes from. So the definition has
% to dominate that predecessor. It need not dominate the phi, and may stand after the phi in the file.

carried(Phi, Value, Home, Pred) :- incoming(Phi, _, Pred, Value), at(Value, Home), Home != Pred.

asked(Home, Pred) :- carried(_, _, Home, Pred).

message(undominated_input(phi, value, home, pred),
    "{phi} takes {value} from {pred}, but {value} is defined in {home}, which does not dominate {pred}").
note(undominated_input, value, "{value} is defined here").
detour(undominated_input, pred, home).
violation("phi-input-dominates", undominated_input(Phi, Value, Home, Pred)) :-
    carried(Phi, Value, Home, Pred), reachable(Pred), not dominates(Home, Pred).

%! effect-order
% A node that has to come after another does so on every path, just as if it used the other's value.
% The input may ask for this with `after`. `solve` and `repair` also ask for it between two nodes of a
% block whose order could be observed, such as a store and a load.

follows_across(Node, Earlier, Home, Block) :-
    after(Node, Earlier), at(Node, Block), at(Earlier, Home), Home != Block.

asked(Home, Block) :- follows_across(_, _, Home, Block).

message(undominated_effect(node, earlier, home, block),
    "{node} has to come after {earlier}, but {earlier} is in {home}, which does not dominate {block}").
note(undominated_effect, earlier, "{earlier} is here").
detour(undominated_effect, block, home).
violation("effect-order", undominated_effect(Node, Earlier, Home, Block)) :-
    follows_across(Node, Earlier, Home, Block),
    reachable(Block), not dominates(Home, Block).

%! sampled-image-same-block
% The result of OpSampledImage is used only in the block that makes it. Drivers resolve such a
% handle at compile time, and do not follow it across a branch.

message(parted_handle(user, value, home, block),
    "{user} uses the sampled image {value} in {block}, but it is made in {home}").
note(parted_handle, value, "{value} is made here").
violation("sampled-image-same-block", parted_handle(User, Value, Home, Block)) :-
    local(Value, must), crosses(User, Value, Home, Block).

message(merged_handle(phi, value), "the phi {phi} carries the sampled image {value} out of the block that makes it").
note(merged_handle, value, "{value} is made here").
violation("sampled-image-same-block", merged_handle(Phi, Value)) :- local(Value, must), incoming(Phi, _, _, Value).

%! image-load-same-block
% A loaded image or sampler is used only in the block that loads it. The SPIR-V specification asks
% for this, but spirv-val does not check it and real compilers break it, so it is a warning.

message(parted_load(user, value, home, block),
    "{user} uses the handle {value} in {block}, but it is loaded in {home}").
note(parted_load, value, "{value} is loaded here").
warning("image-load-same-block", parted_load(User, Value, Home, Block)) :-
    local(Value, should), crosses(User, Value, Home, Block).
