; The facts that a user's rules may read, besides (at node block). docs/rules.md explains them.
(declare-fact node (Node))
(declare-fact block (Block))
(declare-fact name (Int String))
(declare-fact op (Node String))
(declare-fact cost (Node Int))
(declare-fact uses (Node Node))
(declare-fact phi_input (Node Block Node))
(declare-fact after (Node Node))
(declare-fact pinned (Node Block))
(declare-fact given (Node Block))
(declare-fact effect (Node Effect))
(declare-fact entry (Block))
(declare-fact branch (Block Block))
(declare-fact dominates (Block Block))
(declare-fact loop_depth (Block Int))
(declare-fact frequency (Block Int))

; In a search, a quantifier runs over the blocks where a node may stand, and over the pairs that may share one.
(declare-fact may_stand (Node Block))
(declare-fact compared (Node Node))
(declare-fun comes_first (Node Node) Bool)
(define-fun before ((one Node) (other Node)) Bool (and (compared one other) (comes_first one other)))

; The encodings' own choices that ground clauses read or give.
(declare-fun laid_out (Block Int) Bool)
