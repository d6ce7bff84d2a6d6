; Chooses the block of each free node, and the host of each region. ../asp/placement.lp explains the facts.
(declare-fact stands (Node Block))
(declare-fact slot (Node Block))
(declare-fact above (Node Block Block))
(declare-fact needed (Node Block))
(declare-fact needs (Node Block Node Block))
(declare-fact may_hold (Node Block Node Block Block))
(declare-fact unused (Node))
(declare-fact copied (Node))
(declare-fact repeats (Node))
(declare-fact price (Node Block Int Int))

(declare-fun chosen (Node Block) Bool)
(declare-fun reaches (Node Block) Bool)
(declare-fun sought (Node Block) Bool)
(define-fun at ((n Node) (b Block)) Bool (or (stands n b) (and (slot n b) (chosen n b))))
(define-fun available ((n Node) (b Block)) Bool (ite (above n b _) (reaches n b) (at n b)))

(assert (forall ((n Node) (b Block) (up Block)) (=> (above n b up) (= (reaches n b) (or (at n b) (available n up))))))

(assert (forall ((n Node) (b Block)) (=> (needed n b) (available n b))))
(assert (forall ((user Node) (b Block) (input Node) (s Block))
  (=> (and (needs user b input s) (available user b)) (available input s))))

; An input that stands inside a region goes wherever the region goes.
(assert (forall ((region Node) (b Block) (input Node) (s Block) (outside Block))
  (=> (and (may_hold region b input s outside) (available region b) (available input outside)) (available input s))))

; ---- How often a node stands ----

(assert (forall ((n Node) (b Block) (up Block)) (=> (and (above n b up) (not (repeats n)) (at n b)) (not (available n up)))))
(assert (forall ((n Node)) (=> (unused n) (exists ((b Block)) (and (slot n b) (at n b))))))
(assert (forall ((n Node)) (=> (unused n) (at-most-one ((b Block)) (slot n b) (at n b)))))

; Each use takes the nearest copy above it, and there is no copy that no use takes.
(assert (forall ((n Node) (s Block)) (=> (and (copied n) (slot n s) (sought n s))
  (or (needed n s)
      (exists ((user Node) (b Block)) (and (needs user b n s) (at user b)))
      (exists ((b Block)) (and (above n b s) (sought n b) (not (at n b))))))))
(assert (forall ((n Node) (b Block)) (=> (and (copied n) (slot n b) (at n b)) (sought n b))))

(assert-soft (forall ((n Node) (b Block) (level Int) (w Int)) (=> (price n b level w) (not (at n b))))
  :weight w :id level)

(get-value (chosen))
(get-value (stands))
