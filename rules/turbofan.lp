% What V8's TurboFan asks of a schedule beyond the common rules, and its names for those.
%
% Each block begins with a control node, here called its head: Start, End, Merge, Loop, IfTrue and the like.
% The reader states a head as a phi, because a Merge, like a phi, takes one input from each predecessor.
% It states V8's effect edges and control edges as after/2.

applies_to(turbofan).

#defined opcode/2.              % opcode(Node, "Merge"): for heads, branches, exits and what is fixed
#defined control_input/2.       % control_input(Node, Input)
#defined connected/1.           % connected(Node): End reaches it by control edges alone, so it does not float
#defined writes_after/2.        % writes_after(Write, Input): its effect input
#defined foreign/1.             % foreign(Node): neither live in the graph, nor a clone that is used
#defined clone/1. #defined pure/1.
#defined line_has/3.            % line_has(Node, Index, Part): the operator, then the inputs, clones resolved
#defined graph_has/3.           % graph_has(Node, Index, Part): the same, by the graph
#defined printed_predecessor/2. % printed_predecessor(Block, Pred)
#defined printed_position/3.    % printed_position(Block, Position, Number)

joins(Node) :- opcode(Node, ("Merge"; "Loop")).
projection(Node) :- opcode(Node, ("IfTrue"; "IfFalse"; "IfValue"; "IfDefault"; "IfSuccess"; "IfException")).
leaves(Node) :- opcode(Node, ("Return"; "Throw"; "Deoptimize"; "TailCall")).

head(Node) :- joins(Node).
head(Node) :- projection(Node).
head(Node) :- opcode(Node, ("Start"; "End")).

head_of(Block, Node) :- head(Node), position(Node, Block, 0).
begins_with(Block, Opcode) :- head_of(Block, Node), opcode(Node, Opcode).
ended_by(Block, Node) :- terminator(Node), at(Node, Block).

% ---- The common rules, under V8's names ----

%! def-before-use
% V8's name for use-before-def. It covers value, context and frame-state inputs.

reported_as("def-before-use", Witness) :- violation("use-before-def", Witness).

%! control-input-dominates
% A node runs after its control input on every path. That is what keeps a division or a load in its arm.

unordered(early_effect(Node, Input, Block), Node, Input) :- violation(_, early_effect(Node, Input, Block)).
unordered(undominated_effect(Node, Input, Home, Block), Node, Input) :-
    violation(_, undominated_effect(Node, Input, Home, Block)).

reported_as("control-input-dominates", Witness) :- unordered(Witness, Node, Input), control_input(Node, Input).

%! effect-input-dominates
% A node runs after its effect input on every path. V8's own verifier does not look at effect edges.

reported_as("effect-input-dominates", Witness) :- unordered(Witness, Node, Input), not control_input(Node, Input).

%! phi-in-merge-block
% A Phi or an EffectPhi stands in the block of its Merge or Loop. So a floating merge has to be placed
% where it serves all of its phis at once.

unpinned(left_pin(Node, Pin, Block), Node) :- violation(_, left_pin(Node, Pin, Block)).

reported_as("phi-in-merge-block", Witness) :- unpinned(Witness, Node), phi(Node).

%! parameter-in-start
% Parameters and on-stack replacement values stand in the first block.

reported_as("parameter-in-start", Witness) :- unpinned(Witness, Node), opcode(Node, ("Parameter"; "OsrValue")).

%! terminate-in-loop
% A Terminate stands in the header of its loop.

reported_as("terminate-in-loop", Witness) :- unpinned(Witness, Node), opcode(Node, "Terminate").

%! phis-first
% V8's name for phi-first.

reported_as("phis-first", Witness) :- violation("phi-first", Witness).

%! dominator-precedes
% V8's name for block-order.

reported_as("dominator-precedes", Witness) :- violation("block-order", Witness).

%! live-node-placed
% Every node that End reaches, and every clone that is used, stands in some block.

reported_as("live-node-placed", left_out(Node)) :- violation(_, left_out(Node)).

%! merge-predecessors
% The inputs of a Merge or a Loop match the predecessors of its block, in the same order. Each of those
% predecessors ends in a plain goto. Likewise, the predecessors of the last block hold the inputs of End.

miswired(missing_parent(Node, Block, Pred), Node) :- violation(_, missing_parent(Node, Block, Pred)).
miswired(false_parent(Node, Block, Pred), Node) :- violation(_, false_parent(Node, Block, Pred)).
miswired(repeated_parent(Node, Pred), Node) :- violation(_, repeated_parent(Node, Pred)).
miswired(undominated_input(Node, Value, Home, Pred), Node) :-
    violation(_, undominated_input(Node, Value, Home, Pred)), head(Node).

reported_as("merge-predecessors", Witness) :- miswired(Witness, Node), head(Node), not projection(Node).

%! phi-arity
% A phi has one input for each predecessor.

reported_as("phi-arity", Witness) :- miswired(Witness, Node), not head(Node).

%! projection-follows-split
% An IfTrue, or any other way out of a branch, begins a block whose only predecessor ends in that branch.

reported_as("projection-follows-split", Witness) :- miswired(Witness, Node), projection(Node).

message(early_projection(node, branch), "{node} does not directly follow {branch}").
violation("projection-follows-split", early_projection(Node, Branch)) :-
    projection(Node), incoming(Node, _, Pred, Branch), not ended_by(Pred, Branch).

% ---- The text ----

%! rpo-numbering
% Blocks are numbered from B0 in the order in which the schedule lists them.

message(misnumbered(block), "{block} is not numbered by its position in the schedule").
violation("rpo-numbering", misnumbered(Block)) :- printed_position(Block, Position, Number), Position != Number.

%! cfg-closed
% The predecessors that a block lists are the blocks that list it as a successor.

message(unlisted_edge(to, from), "{from} leads to {to}, which does not list it as a predecessor").
violation("cfg-closed", unlisted_edge(To, From)) :- branch(From, To), not printed_predecessor(To, From).

message(false_edge(to, from), "{to} lists {from} as a predecessor, which does not lead there").
violation("cfg-closed", false_edge(To, From)) :- printed_predecessor(To, From), not branch(From, To).

%! matches-graph
% Each line of the schedule is a live node of the graph, or a clone of one. It has the operator and the
% inputs that the graph gives that node.

message(not_in_graph(node), "{node} is neither a live node of the graph nor a clone that is used").
violation("matches-graph", not_in_graph(Node)) :- foreign(Node), at(Node, _).

message(unlike_graph(node), "{node} has another operator or other inputs than in the graph").
violation("matches-graph", unlike_graph(Node)) :- line_has(Node, Index, Part), not graph_has(Node, Index, Part).
violation("matches-graph", unlike_graph(Node)) :- graph_has(Node, Index, Part), not line_has(Node, Index, Part).

%! clone-pure
% Only a pure node may be cloned.

message(impure_clone(node), "{node} is a clone of a node that is not pure").
violation("clone-pure", impure_clone(Node)) :- clone(Node), not pure(Node).

% ---- The shape of blocks ----

%! start-first
% The first block begins with Start.

message(no_start(block), "the first block, {block}, does not begin with Start").
violation("start-first", no_start(Block)) :- entry(Block), not begins_with(Block, "Start").

%! rpo-reachable
% A schedule holds only blocks that the first one reaches.

message(dead_block(block), "no path leads to {block}").
violation("rpo-reachable", dead_block(Block)) :- block(Block), not reachable(Block).

%! block-head
% A block begins with its one Start, End, Merge, Loop or If node.

message(headless(block), "{block} does not begin with a Start, End, Merge, Loop or If node").
violation("block-head", headless(Block)) :- block(Block), not head_of(Block, _).

message(late_head(node, block), "{node} has to begin a block, but stands inside {block}").
violation("block-head", late_head(Node, Block)) :- head(Node), at(Node, Block), not head_of(Block, Node).

%! block-terminator
% A Branch, a Switch or an exit ends its block, and only End's block has no successor.

must_end(Node) :- opcode(Node, ("Branch"; "Switch")).
must_end(Node) :- leaves(Node).

message(midway_branch(node, block), "{node} has to end {block}").
violation("block-terminator", midway_branch(Node, Block)) :- must_end(Node), at(Node, Block), not terminator(Node).

message(dead_end(block), "{block} has no successor").
violation("block-terminator", dead_end(Block)) :- block(Block), not branch(Block, _), not begins_with(Block, "End").

%! successor-order
% A branch leads to its IfTrue and then its IfFalse, a switch to its cases and then its default, a call to
% its IfSuccess and then its IfException, an exit to End, and a goto to a Merge or a Loop.

way(Block, Index, To) :- target(Block, Index, To).
way(Block, 0, To) :- branch(Block, To), not target(Block, 0, _).
last_way(Block, Index) :- way(Block, Index, _), not way(Block, Index + 1, _).

ends_in_a(Block, Opcode) :- ended_by(Block, Node), opcode(Node, Opcode).
ends_in_call(Block) :- ended_by(Block, Node), not must_end(Node).

expects(Block, (0, "IfTrue"; 1, "IfFalse")) :- ends_in_a(Block, "Branch").
expects(Block, (0, "IfSuccess"; 1, "IfException")) :- ends_in_call(Block).
expects(Block, (Index, "IfDefault")) :- ends_in_a(Block, "Switch"), last_way(Block, Index).
expects(Block, (Index, "IfValue")) :- ends_in_a(Block, "Switch"), way(Block, Index, _), not last_way(Block, Index).
expects(Block, (0, "End")) :- ended_by(Block, Node), leaves(Node).
expects(Block, (0, ("Merge"; "Loop"))) :- block(Block), not ended_by(Block, _).

message(wrong_way(branch_of(from), to), "{from} cannot lead to {to} at that place among its successors").
violation("successor-order", wrong_way(From, To)) :-
    way(From, Index, To), begins_with(To, Opcode), not expects(From, (Index, Opcode)).

%! control-flow-kept
% The schedule keeps the paths of the graph's fixed control flow. The scheduler may splice a floating region,
% such as a diamond that only computes a value, into any edge. Apart from such regions, each edge between
% blocks has to be one that the graph has. Dominance alone would let code change sides of a branch.

% A stretch begins at a head of the fixed control flow, and runs through any floating regions up to the next
% such head. on_stretch says which stretch a block lies on, and belongs_after which one the graph puts a node on.
on_stretch(Block, Head) :- head_of(Block, Head), connected(Head).
on_stretch(Block, Head) :- floats(Block), branch(Pred, Block), on_stretch(Pred, Head).
floats(Block) :- head_of(Block, Head), not connected(Head).

belongs_after(Head, Head) :- connected(Head), head(Head).
belongs_after(Node, Head) :- connected(Node), not head(Node), control_input(Node, Input), belongs_after(Input, Head).

arrives(Node, Pred, Input) :- joins(Node), connected(Node), incoming(Node, _, Pred, Input).
arrives(Node, Block, Node) :- ended_by(Block, Node), connected(Node).

message(other_path(node, block, head), "{node} is reached through {block}, which is not on the path from {head}").
violation("control-flow-kept", other_path(Node, Block, Head)) :-
    arrives(Node, Block, Input), belongs_after(Input, Head), not on_stretch(Block, Head).

message(joins_stretches(block, one, other), "the floating block {block} joins the paths from {one} and from {other}").
violation("control-flow-kept", joins_stretches(Block, One, Other)) :-
    on_stretch(Block, One), on_stretch(Block, Other), One < Other.

% ---- Effects ----

write_in_loop(Write, Input, Header) :- writes_after(Write, Input), at(Write, Block), in_loop(Block, Header).

message(write_repeats(write, input, header),
    "{write} repeats in the loop at {header}, which its effect input {input} is outside of").
note(write_repeats, input, "{input} is here").
violation("write-not-sunk-into-loop", write_repeats(Write, Input, Header)) :-
    write_in_loop(Write, Input, Header), at(Input, Home), not within(Home, Header).

%! region-contiguous
% Nothing comes between the nodes of an allocation, from BeginRegion to FinishRegion, because nothing may
% see the object half made.

reported_as("region-contiguous", Witness) :- violation("glued", Witness).
