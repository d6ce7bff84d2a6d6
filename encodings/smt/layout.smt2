; Chooses which block directly follows which, so that the chains can be put in an order that respects
; `precedes`. ../asp/layout.lp documents the facts.
(declare-fact may_follow (Block Block))
(declare-fact precedes (Block Block))
(declare-fact neighbour (Block Block Int))
(declare-fact open_end (Block Int Int))
(declare-fact open_start (Block Int Int))
(declare-fact shortfall (Block Block Int Int))

(declare-fun follows (Block Block) Bool)
(declare-fun chain (Block) Int)  ; the place of the block's chain among the chains
(declare-fun step (Block) Int)   ; its place in that chain
(declare-fun head (Block) Int)   ; the first block of that chain

; z3 takes half as long with two bounds as with an equation, which it would share between its theories.
(define-fun same ((x Int) (y Int)) Bool (and (<= x y) (<= y x)))
(define-fun is_followed ((b Block)) Bool (exists ((n Block)) (and (may_follow b n) (follows b n))))
(define-fun is_led_to ((n Block)) Bool (exists ((b Block)) (and (may_follow b n) (follows b n))))

(assert (forall ((b Block)) (=> (may_follow b _) (at-most-one ((n Block)) (may_follow b n) (follows b n)))))

; A block has the head of the one that it follows, so it cannot follow two.
(assert (forall ((b Block) (n Block)) (=> (and (may_follow b n) (follows b n))
  (and (same (chain n) (chain b)) (same (head n) (head b)) (< (step b) (step n))))))
(define-fun heads_its_chain ((b Block)) Bool (or (is_led_to b) (same (head b) b)))

; What has to come earlier is in an earlier chain, or earlier in the same one.
(assert (forall ((b Block) (n Block)) (=> (may_follow b n) (heads_its_chain b))))
(assert (forall ((earlier Block) (later Block)) (=> (precedes earlier later) (and
  (heads_its_chain earlier) (heads_its_chain later)
  (or (< (chain earlier) (chain later)) (and (same (head earlier) (head later)) (< (step earlier) (step later))))))))

(assert-soft (forall ((level Int) (b Block) (w Int))
  (=> (open_end b level w) (is_followed b))) :weight w :id level)
(assert-soft (forall ((level Int) (n Block) (w Int))
  (=> (open_start n level w) (is_led_to n))) :weight w :id level)
(assert-soft (forall ((level Int) (b Block) (n Block) (w Int))
  (=> (shortfall b n level w) (not (follows b n)))) :weight w :id level)
(assert-soft (forall ((level Int) (b Block) (n Block))
  (=> (neighbour b n level) (follows b n))) :id level)

(get-value (follows))
