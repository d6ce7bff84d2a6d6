% The facts that the rules read. `declsched export --to facts` prints them for any input.
%
% Nodes and blocks are integers from one range, so no node is also a block. Names stay in strings.
%
% Each rule file derives violation(Name, Witness) or warning(Name, Witness). The rules are stratified
% and make no choices: one schedule has one answer. Beside each rule stand its explanation (from a
% line "%! name" to the next blank line) and the facts that word its report:
%
%   message(witness(field, ...), "text with {field}")   reported at the first field
%   note(witness, field, "text")                        a second place worth showing
%   detour(witness, to, avoided)                        shows a path to one block that misses another
%
% reported_as(Name, Witness) gives a violation the name that an IR's own verifier has for it.
%
% A field that holds a block is shown at the block's label, unless `message` wraps it in branch_of(...)
% or merge_of(...).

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
#defined uses/2.              % uses(User, Value)
#defined after/2.             % after(Node, Earlier): Earlier comes first, though no value flows
#defined glued/2.             % glued(Node, Previous): Node directly follows Previous
#defined pinned/2.            % pinned(Node, Block)
#defined below/2.             % below(Node, Block): Block dominates Node
#defined entry_only/1.        % entry_only(Node): the IR takes it in the entry block only
#defined module_level/1.      % module_level(Node): the IR takes it outside functions only
#defined confined/1.          % confined(Node): it may stand only in the blocks that `allowed` lists
#defined allowed/2.           % allowed(Node, Block)
#defined ahead_of/2.          % ahead_of(Node, Later): if the two share a block, Node comes first
#defined behind/2.            % behind(Node, Earlier): if the two share a block, Earlier comes first
#defined effect/2.            % effect(Node, reads | writes | traps | convergent)
#defined local/2.             % local(Value, must | should): used in its own block only
#defined phi/1.               % phi(Node)
#defined incoming/4.          % incoming(Phi, Index, Predecessor, Value); a constant is -1
#defined variable/1.          % variable(Node)
#defined marker/1.            % marker(Node): debug information
#defined merge_instruction/1. % merge_instruction(Node)
#defined terminator/1.        % terminator(Node)

% ---- The schedule ----
#defined position/3.          % position(Node, Block, Index)
#defined laid_out/2.          % laid_out(Block, Index): consecutive, from the entry's own number

at(Node, Block) :- position(Node, Block, _).

% ---- Analyses ----
#defined idom/2.              % idom(Block, Dominator): the immediate one
#defined subtree/3.           % subtree(Block, First, Last): preorder numbers in the dominator tree
#defined in_loop/2.           % in_loop(Block, Header): the innermost loop; a header is in its own
#defined outer_loop/2.        % outer_loop(Header, Outer)

% ---- What the IR asks for ----
#defined definitions_first/0. % even dead code stands after its inputs in the file
#defined closed_entry/0.      % nothing branches to the entry block
#defined distinct_targets/0.  % a two-way branch has two different targets

#show violation/2.
#show warning/2.
#defined warning/2.
