; Charges a block for each value that is live out of it beyond the registers. Goes with anywhere.smt2.
; ../../rules/liveness.lp and ../asp/spill.lp document the facts. Nothing makes a value live but these
; implications, and being live only costs, so the optimum has the least liveness.
(declare-fact reads (Node Node))
(declare-fact hands_on (Block Node))
(declare-fact edge (Block Block))
(declare-fact earliest (Node Block))
(declare-fact may_live (Node Block))
(declare-fact room (Block Int Int Int))
(declare-fact beyond (Block Int))

(declare-fun live_out (Node Block) Bool)

(define-fun flows_in ((v Node) (b Block)) Bool
  (or (at v b) (earliest v b) (forall ((pred Block)) (=> (edge pred b) (live_out v pred)))))

(assert (forall ((user Node) (v Node) (b Block)) (=> (and (reads user v) (at user b)) (flows_in v b))))
(assert (forall ((pred Block) (v Node)) (=> (hands_on pred v) (live_out v pred))))
(assert (forall ((v Node) (b Block)) (=> (and (may_live v b) (live_out v b)) (flows_in v b))))

(assert-soft (forall ((b Block) (level Int) (w Int) (v Node))
  (=> (and (room b 0 level w) (may_live v b)) (not (live_out v b)))) :weight w :id level)
(assert-soft (forall ((b Block) (count Int) (level Int) (w Int)) (=> (and (beyond b count) (room b _ level w))
  (< (sum ((v Node)) (and (may_live v b) (live_out v b)) 1) count))) :weight w :id level)
