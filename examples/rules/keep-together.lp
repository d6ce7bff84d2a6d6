% A multiplication stays in the block of each addition that uses it, so that the two can be fused.
multiplies(Node) :- op(Node, ("mul"; "OpIMul"; "OpFMul")).
adds(Node) :- op(Node, ("add"; "OpIAdd"; "OpFAdd")).

message(keep_together, "{0} is not in the block of {1}, so the two cannot be fused").
violation(keep_together, (Product, Sum)) :-
    uses(Sum, Product), multiplies(Product), adds(Sum), at(Sum, Block), not at(Product, Block).
