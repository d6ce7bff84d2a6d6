; Displaces as few items as it takes to respect `before`. ../asp/sequence.lp documents the facts.
(declare-fact before (Int Int))
(declare-fact stood (Int Int Int))
(declare-fact anchored (Int))
(declare-fact reluctant (Int))

(declare-fun displaced (Int) Bool)
(declare-fun place (Int) Int)
(declare-fun gap (Int Int) Int)

(assert (forall ((earlier Int) (later Int)) (=> (before earlier later) (< (place earlier) (place later)))))

; An item that stays lies between two gaps, and the gaps stay in their order.
(assert (forall ((s Int) (i Int)) (=> (stood _ s i) (< (gap s i) (gap s (+ i 1))))))
(assert (forall ((item Int) (s Int) (i Int)) (=> (and (stood item s i) (not (displaced item)))
  (< (gap s i) (place item) (gap s (+ i 1))))))
(assert (forall ((item Int)) (=> (anchored item) (not (displaced item)))))

(assert-soft (forall ((item Int)) (=> (stood item _ _) (not (displaced item)))) :id 1)
(assert-soft (forall ((item Int)) (=> (reluctant item) (not (displaced item)))) :id 0)

(get-value (displaced))
