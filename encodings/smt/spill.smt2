; Charges a block for each value that is live out of it beyond the registers. Goes with placement.smt2.
; ../../rules/liveness.lp and ../asp/spill.lp document the facts.
(declare-fact may_need (Node Node Block))
(declare-fact always_needed (Node Block))
(declare-fact on_the_way (Node Block Block))
(declare-fact passes (Node Int Block))
(declare-fact toll (Node Block Int))
(declare-fact detour (Node Block Block Int))
(declare-fact counts (Node Block))
(declare-fact beyond (Block Int Int))
(declare-fact spare (Block Int Int))

(define-fun under ((n Node) (gate Block)) Bool (exists ((depth Int)) (and (passes n depth gate) (at_least n depth))))
(define-fun needed_under ((v Node) (gate Block)) Bool
  (or (always_needed v gate) (exists ((user Node)) (and (may_need user v gate) (under user gate)))))
(define-fun live_in ((v Node) (gate Block)) Bool (and (needed_under v gate) (not (under v gate))))
(define-fun live_out ((v Node) (b Block)) Bool (exists ((gate Block)) (and (on_the_way v b gate) (live_in v gate))))
(define-fun pressure ((b Block)) Int (sum ((v Node)) (and (counts v b) (live_out v b)) 1))

(assert-soft (forall ((level Int) (v Node) (gate Block) (w Int))
  (=> (and (priority work level) (toll v gate w)) (not (needed_under v gate)))) :weight w :id level)
(assert-soft (forall ((level Int) (v Node) (gate Block) (w Int))
  (=> (and (priority work level) (toll v gate w) (passes v _ gate)) (under v gate))) :weight w :id level)
(assert-soft (forall ((level Int) (v Node) (b Block) (gate Block) (w Int))
  (=> (and (priority work level) (detour v b gate w) (live_out v b)) (live_in v gate))) :weight w :id level)

(assert-soft (forall ((level Int) (b Block) (count Int) (w Int))
  (=> (and (priority work level) (beyond b count w)) (< (pressure b) count))) :weight w :id level)
(assert-soft (forall ((level Int) (b Block) (count Int) (w Int))
  (=> (and (priority work level) (spare b count w)) (>= (pressure b) count))) :weight w :id level)
