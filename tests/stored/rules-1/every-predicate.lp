% Each predicate of the vocabulary shows in a violation.
message(seen, "{0}: {1}, {2}").
violation(seen, ("at", N, B)) :- at(N, B).
violation(seen, ("given", N, B)) :- given(N, B), node(N), block(B).
violation(seen, ("entry", B, Name)) :- entry(B), name(B, Name).
violation(seen, ("op", N, Op)) :- op(N, Op).
violation(seen, ("cost", N, "3")) :- cost(N, 3).
violation(seen, ("uses", N, V)) :- uses(N, V).
violation(seen, ("after", N, E)) :- after(N, E).
violation(seen, ("pinned", N, B)) :- pinned(N, B), op(N, ("load"; "param")).
violation(seen, ("effect", N, E)) :- effect(N, E).
violation(seen, ("branch", A, B)) :- branch(A, B).
violation(seen, ("dominates", A, B)) :- dominates(A, B).
violation(seen, ("loop_depth", B, "1")) :- loop_depth(B, 1).
