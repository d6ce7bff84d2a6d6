; Orders a window of consecutive nodes in a block, so that the most values that are live at once are as few as can be.
; ../asp/peak.lp documents the facts.
(declare-fact may_run (Node Int))
(declare-fact before (Node Node))
(declare-fact reads (Node Node))
(declare-fact outside (Node))
(declare-fact lasting (Node))
(declare-fact value (Node Int))
(declare-fact gap (Int))
(declare-fact limit (Int))

(declare-fun runs (Node Int) Bool)
(declare-fun done (Node Int) Bool)
(declare-fun reached (Int) Bool)

(assert (forall ((n Node)) (=> (may_run n _) (exists ((s Int)) (and (may_run n s) (runs n s))))))
(assert (forall ((s Int)) (=> (may_run _ s) (at-most-one ((n Node)) (may_run n s) (runs n s)))))

(assert (forall ((n Node) (s Int)) (=> (and (may_run n _) (gap s))
  (= (done n s) (or (and (may_run n s) (runs n s)) (and (> s 0) (done n (- s 1))))))))
(assert (forall ((earlier Node) (later Node) (s Int))
  (=> (and (before earlier later) (may_run later s) (runs later s)) (and (> s 0) (done earlier (- s 1))))))

(define-fun live ((v Node) (s Int)) Bool
  (and (or (outside v) (done v s))
       (or (lasting v) (exists ((user Node)) (and (reads user v) (not (done user s)))))))

(assert (forall ((count Int) (s Int))
  (=> (and (limit count) (gap s) (>= (sum ((v Node) (size Int)) (and (value v size) (live v s)) size) count)) (reached count))))

(assert-soft (forall ((count Int)) (=> (limit count) (not (reached count)))) :id 1)

(get-value (runs))
