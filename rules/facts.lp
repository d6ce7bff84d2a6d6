% The facts that the rules read. `declsched export --to facts` prints them for any input.
%
% Nodes and blocks are integers from one range, so no node is also a block. Names stay in strings.
%
% A file in this folder applies to every function, unless it names a dialect with a fact such as applies_to(llvm).
%
% Each rule file derives violation(Name, Witness) or warning(Name, Witness). Name is the rule that users
% see. The witness is a term that holds the nodes and blocks at fault, such as early_use(User, Value, Block).
%
% The rules make no choices, and no predicate depends on its own negation. So a schedule has exactly one
% set of violations, and grounding alone finds it.
%
% Above each rule stands the explanation that `declsched rules` prints. It runs from a line "%! name" to
% the next blank line. These kinds of fact beside the rule say how a violation is reported:
%
%   message(witness(field, ...), "text with {field}")   the text; it is shown at the first field
%   message(name, "text with {0}")                      or the text for any witness of a rule, by position
%   note(witness, field, "text")                        a second place that is worth showing
%   detour(witness, to, avoided)                        show a path to the block `to` that misses `avoided`
%
% A field that holds a block is shown at the block's label. To show it at the block's terminator or at
% its merge instruction, write it in `message` as branch_of(field) or merge_of(field).
%
% reported_as(Name, Witness) renames a violation, where an IR's own verifier has another name for the rule.
%
% To ask whether one block dominates another, derive asked(Above, Block) and read dominates(Above, Block).
% dominator_tree.lp answers only the pairs that are asked, because there are too many to list them all.
% A new clause need not ask: until encodings/asp/ruled_out.lp knows it, every pair is asked for it.

% ---- The control-flow graph ----
#defined block/1.             % block(Block)
#defined entry/1.             % entry(Block)
#defined branch/2.            % branch(From, To)
#defined target/3.            % target(Block, Index, To): the successors of a block that has a choice
#defined switch/1.            % switch(Block): target 0 is its default

% ---- Nodes ----
#defined node/1.              % node(Node)
#defined name/2.              % name(NodeOrBlock, "id"): as the input spells it
#defined op/2.                % op(Node, "mul"): likewise
#defined cost/2.              % cost(Node, Cost): rounded to a whole number
#defined uses/2.              % uses(User, Value)
#defined after/2.             % after(Node, Earlier): Earlier comes first, though no value flows
#defined glued/2.             % glued(Node, Previous): Node directly follows Previous
#defined pinned/2.            % pinned(Node, Block)
#defined below/2.             % below(Node, Block): Node has to stand in a block that Block dominates
#defined entry_only/1.        % entry_only(Node): the IR takes it in the entry block only
#defined module_level/1.      % module_level(Node): the IR takes it outside functions only
#defined confined/1.          % confined(Node): it may stand only in the blocks that `allowed` lists
#defined allowed/2.           % allowed(Node, Block)
#defined ahead_of/2.          % ahead_of(Node, Later): if the two share a block, Node comes first
#defined behind/2.            % behind(Node, Earlier): if the two share a block, Earlier comes first
#defined effect/2.            % effect(Node, reads | writes | traps | convergent | checks)
#defined local/2.             % local(Value, must | should): its users have to, or ought to, stand in its block
#defined phi/1.               % phi(Node)
#defined incoming/4.          % incoming(Phi, Index, Predecessor, Value); a constant is -1
#defined phi_input/3.         % phi_input(Phi, Predecessor, Value): the same, without the constants
#defined variable/1.          % variable(Node): a local variable of SPIR-V
#defined marker/1.            % marker(Node): debug information
#defined merge_instruction/1. % merge_instruction(Node)
#defined terminator/1.        % terminator(Node)

% ---- The schedule ----
#defined position/3.          % position(Node, Block, Index): Index counts from 0 in each block
#defined laid_out/2.          % laid_out(Block, Index): the order in the file; Index counts up from the entry's own number
#defined given/2.             % given(Node, Block): where the input has it

at(Node, Block) :- position(Node, Block, _).
before(One, Other) :- position(One, Block, Index), position(Other, Block, Later), Index < Later.

% ---- Analyses ----
#defined idom/2.              % idom(Block, Dominator): the immediate one
#defined subtree/3.           % subtree(Block, First, Last): its preorder number in the dominator tree, and the last below it
#defined in_loop/2.           % in_loop(Block, Header): the innermost loop; a header is in its own
#defined outer_loop/2.        % outer_loop(Header, Outer): the loop at Outer is the nearest one around the loop at Header
#defined loop_depth/2.        % loop_depth(Block, Depth): 0 outside all loops
#defined frequency/2.         % frequency(Block, Thousandths): how often it runs in 1,000 calls

% ---- What the IR asks for ----
#defined definitions_first/0. % even dead code stands after its inputs in the file
#defined closed_entry/0.      % nothing branches to the entry block
#defined distinct_targets/0.  % a two-way branch has two different targets

#show violation/2.
#show warning/2.
#defined warning/2.
