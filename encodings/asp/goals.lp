% What a hunt's goal may ask about, besides the facts of graphs.lp and all that the rules derive from them.
% Reads rules/reference/dominator_paths.lp.

% within(Block, Construct): at any depth. A header counts as outside the construct that it heads.
within(Block, Construct) :- inside(Block, Construct).
within(Block, Outer) :- within(Block, Inner), nested(Inner, Outer).

% breaks(Block, Header): Block leaves that loop or switch for its merge block.
breaks(Block, Header) :- breakable(Header), merge(Header, Merge), branch(Block, Merge), Block != Header.
breakable(Header) :- loop_header(Header).
breakable(Header) :- switch(Header).

% reaches(From, To): by one branch or more.
reaches(From, To) :- branch(From, To).
reaches(From, To) :- reaches(From, Between), branch(Between, To).

% loop_depth(Block, Depth): how many natural loops it lies in.
in_cycle(Header, Header) :- branch(Latch, Header), dominates(Header, Latch).
in_cycle(Latch, Header) :- branch(Latch, Header), dominates(Header, Latch).
in_cycle(From, Header) :- in_cycle(To, Header), To != Header, branch(From, To), reachable(From).
loop_depth(Block, Depth) :- block(Block), Depth = #count { Header : in_cycle(Block, Header) }.
