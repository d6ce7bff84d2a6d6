; Chooses a block for each free node, with nothing pruned. ../asp/anywhere.lp documents the facts.
(declare-fact slot (Node Block))
(declare-fact slot_above (Node Block Block))
(declare-fact binds (Node Block Node))
(declare-fact price (Node Block Int Int))
(declare-fact seen (Int Node Block))
(declare-fact found (Int))

; A node that is in no such block by its facts is false there, which users' rules rely on.
(declare-fun chosen (Node Block) Bool)
(define-fun at ((n Node) (b Block)) Bool (and (slot n b) (chosen n b)))
(declare-fun under (Node Block) Bool)

(assert (forall ((n Node)) (=> (slot n _) (exists ((b Block)) (at n b)))))
(assert (forall ((n Node)) (=> (slot n _) (at-most-one ((b Block)) (slot n b) (chosen n b)))))

; A node is under a block only by standing in it, or by being under one of its children.
(assert (forall ((home Block) (user Node)) (=> (and (slot_above user _ home) (under user home))
  (or (at user home) (exists ((child Block)) (and (slot_above user child home) (stands_under user child)))))))
(define-fun stands_under ((n Node) (b Block)) Bool (ite (slot_above n _ b) (under n b) (at n b)))

(assert (forall ((input Node) (home Block) (user Node))
  (=> (and (binds input home user) (at input home)) (stands_under user home))))

(assert (forall ((k Int)) (=> (found k) (exists ((n Node) (b Block)) (and (seen k n b) (not (at n b)))))))

(assert-soft (forall ((n Node) (b Block) (level Int) (w Int)) (=> (price n b level w) (not (at n b))))
  :weight w :id level)

(get-value (chosen))
