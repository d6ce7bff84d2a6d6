; Displaces as few items from their given order as it takes. ../asp/sequence.lp explains the facts.
(declare-fact inverted (Int Int))
(declare-fact anchored (Int))
(declare-fact reluctant (Int))

(declare-fun displaced (Int) Bool)

(assert (forall ((one Int) (other Int)) (=> (inverted one other) (or (displaced one) (displaced other)))))
(assert (forall ((item Int)) (=> (anchored item) (not (displaced item)))))

(assert-soft (forall ((item Int)) (=> (inverted item _) (not (displaced item)))) :id 1)
(assert-soft (forall ((item Int)) (=> (and (inverted _ item) (not (inverted item _))) (not (displaced item)))) :id 1)
(assert-soft (forall ((item Int)) (=> (reluctant item) (not (displaced item)))) :id 0)

(get-value (displaced))
