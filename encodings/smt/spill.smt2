; Charges a block for each value that is live out of it beyond the registers. Goes with placement.smt2.
; ../../rules/liveness.lp and ../asp/spill.lp document the facts.
(declare-fact may_need (Node Node Block))
(declare-fact always_needed (Node Block))
(declare-fact on_the_way (Node Block Block))
(declare-fact may_read (Node Node Block))
(declare-fact always_read (Node Block))
(declare-fact climbs (Node Block Block))
(declare-fact passes (Node Block Block))
(declare-fact covers (Node Block Block))
(declare-fact level (Int))
(declare-fact live_cost (Node Block Int))
(declare-fact detour (Node Block Block Int))
(declare-fact counts (Node Block))
(declare-fact beyond (Block Int Int))
(declare-fact spare (Block Int Int))

(define-fun under ((n Node) (gate Block)) Bool
  (or (exists ((s Block)) (and (passes n s gate) (not (available n s)))) (exists ((s Block)) (and (covers n s gate) (at n s)))))
(define-fun needed_under ((v Node) (gate Block)) Bool
  (or (always_needed v gate) (exists ((user Node)) (and (may_need user v gate) (under user gate)))))
(declare-fun enters (Node Block) Bool)
(assert (forall ((v Node) (gate Block)) (=> (climbs v gate _) (= (enters v gate) (and (not (at v gate))
  (or (always_read v gate)
      (exists ((user Node)) (and (may_read user v gate) (at user gate)))
      (exists ((lower Block)) (and (climbs v lower gate) (enters v lower)))))))))
(define-fun live_in ((v Node) (gate Block)) Bool
  (ite (climbs v gate _) (enters v gate) (and (needed_under v gate) (not (under v gate)))))
(define-fun live_out ((v Node) (b Block)) Bool (exists ((gate Block)) (and (on_the_way v b gate) (live_in v gate))))
(define-fun pressure ((b Block)) Int (sum ((v Node)) (and (counts v b) (live_out v b)) 1))

(assert-soft (forall ((l Int) (v Node) (gate Block) (w Int))
  (=> (and (level l) (live_cost v gate w)) (not (needed_under v gate)))) :weight w :id l)
(assert-soft (forall ((l Int) (v Node) (gate Block) (w Int))
  (=> (and (level l) (live_cost v gate w) (or (passes v _ gate) (covers v _ gate))) (under v gate))) :weight w :id l)
(assert-soft (forall ((l Int) (v Node) (b Block) (gate Block) (w Int))
  (=> (and (level l) (detour v b gate w) (live_out v b)) (live_in v gate))) :weight w :id l)

(assert-soft (forall ((l Int) (b Block) (count Int) (w Int))
  (=> (and (level l) (beyond b count w)) (< (pressure b) count))) :weight w :id l)
(assert-soft (forall ((l Int) (b Block) (count Int) (w Int))
  (=> (and (level l) (spare b count w)) (>= (pressure b) count))) :weight w :id l)
