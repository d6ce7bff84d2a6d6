; Chooses a block for each free node and a host for each region, as a depth on its path of the tree.
; ../asp/placement.lp documents the facts.
(declare-fact slot (Node Int Block))
(declare-fact step (Node Int Int))
(declare-fact needs (Node Node))
(declare-fact may_hold (Node Node Int))
(declare-fact excess (Node Block Int))
(declare-fact given (Node Block))
(declare-fact priority (Objective Int))

(declare-fun sunk (Node Int) Bool)
(declare-fun at (Node Block) Bool)
(define-fun at_least ((n Node) (depth Int)) Bool
  (and (slot n depth _) (or (not (step n _ depth)) (sunk n depth))))

; A node passes no slot on the way down, and stands in the last one that it reaches.
(assert (forall ((n Node) (depth Int) (next Int)) (=> (and (step n depth next) (at_least n next)) (at_least n depth))))
(assert (forall ((n Node) (depth Int) (b Block) (next Int)) (=> (and (slot n depth b) (step n depth next))
  (= (at n b) (and (at_least n depth) (not (at_least n next)))))))

; An input that sinks past one of its user's slots takes the user along.
(assert (forall ((user Node) (input Node) (down Int) (depth Int) (next Int))
  (=> (and (needs user input) (slot input down _) (step user depth next) (< depth down) (<= down next)
           (at_least input down))
      (at_least user next))))

; So does an input of a region, as long as it stays outside.
(assert (forall ((region Node) (input Node) (inside Int) (down Int) (depth Int) (next Int))
  (=> (and (may_hold region input inside) (slot input down _) (< down inside)
           (step region depth next) (< depth down) (<= down next)
           (at_least input down) (not (at_least input inside)))
      (at_least region next))))

(assert-soft (forall ((level Int) (n Node) (b Block) (w Int))
  (=> (and (priority work level) (excess n b w)) (not (at n b)))) :weight w :id level)
(assert-soft (forall ((level Int) (n Node) (b Block))
  (=> (and (priority moves level) (given n b)) (and (slot n _ b) (at n b)))) :id level)
(assert-soft (forall ((level Int) (n Node) (depth Int) (next Int))
  (=> (and (priority late level) (step n depth next) (slot n next _)) (at_least n next)))
  :weight (- next depth) :id level)

(get-value (at))
