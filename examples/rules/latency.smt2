; No chain of values in the entry block takes longer than 2 cycles, if each node takes its cost.
(declare-fun ready (Node) Int)

(assert (forall ((n Node) (cycles Int)) (=> (cost n cycles) (>= (ready n) cycles))))

(assert (forall ((user Node) (value Node) (cycles Int) (b Block))
  (=> (and (uses user value) (cost user cycles) (entry b) (at user b) (at value b))
      (>= (ready user) (+ (ready value) cycles)))))

(assert (! (forall ((n Node) (b Block)) (=> (and (entry b) (at n b)) (<= (ready n) 2))) :named latency_budget))
