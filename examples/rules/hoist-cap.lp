% At most one node leaves its loop: each that does keeps a register busy for the whole of it.
hoisted(Node) :- given(Node, From), at(Node, To), loop_depth(From, Deep), loop_depth(To, Shallow), Shallow < Deep.

message(hoist_cap, "more than one node has left its loop").
violation(hoist_cap, ()) :- #count { Node : hoisted(Node) } > 1.
