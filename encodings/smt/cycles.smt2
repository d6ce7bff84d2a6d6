; Gives each operation of a block an issue slot, so that the block keeps to a number of cycles.
; ../asp/cycles.lp documents the facts and the method.
(declare-fact width (Int))
(declare-fact period (Int))
(declare-fact span (Int Int Int))
(declare-fact may_issue (Int Int))
(declare-fact shape (Int Int Int Int))
(declare-fact precedes (Int Int))
(declare-fact waits (Int Int Int))
(declare-fact units (Int Int))
(declare-fact holds (Int Int Int))
(declare-fact writes_back (Int Int Int))
(declare-fact slot (Int))
(declare-fact point (Int))
(declare-fact registers (Int Int))
(declare-fact value (Int Int Int))
(declare-fact defines (Int Int))
(declare-fact reads (Int Int))
(declare-fact lasting (Int))
(declare-fact offset (Int)) ; 0, 1, 2 and so on, as far as any operation holds a slot or a unit, or delays a write

(declare-fun issued (Int Int) Bool)
(declare-fun issues (Int Int) Bool)
(declare-fun takes (Int Int) Bool)
(declare-fun pending (Int Int) Bool)

(define-fun by ((op Int) (s Int)) Bool
  (exists ((first Int) (last Int)) (and (span op first last) (>= s first) (or (>= s last) (issued op s)))))
(define-fun by_cycle ((op Int) (c Int) (w Int)) Bool (by op (+ (* c w) w -1)))

; ---- Slots ----
(assert (forall ((op Int) (s Int)) (=> (may_issue op s)
  (and (=> (by op (- s 1)) (by op s)) (= (issues op s) (and (by op s) (not (by op (- s 1)))))))))

(assert (forall ((op Int) (s Int) (n Int) (opens Int) (w Int))
  (=> (may_issue op s) (shape op n opens _) (width w) (> (mod s w) 0)
      (or (= opens 1) (and (<= n w) (> (+ (mod s w) n) w)))
      (not (issues op s)))))

(define-fun end ((s Int) (n Int) (closes Int) (w Int)) Int (ite (= closes 1) (* (div (+ s n w -1) w) w) (+ s n)))
(assert (forall ((op Int) (s Int) (n Int) (closes Int) (w Int))
  (=> (may_issue op s) (shape op n _ closes) (width w)
      (forall ((k Int)) (=> (offset k) (< (+ s k) (end s n closes w)) (issues op s) (takes op (+ s k)))))))
; Of two operations that overlap, one issues in a slot that the other takes.
(assert (forall ((s Int)) (=> (may_issue _ s)
  (at-most-one ((op Int) (first Int) (last Int) (n Int) (w Int))
    (and (span op first last) (shape op n _ _) (width w) (<= first s (+ last n w))) (takes op s)))))

; A trip ends before the next one begins.
(assert (forall ((op Int) (s Int) (n Int) (closes Int) (w Int) (p Int))
  (=> (may_issue op s) (shape op n _ closes) (width w) (period p) (> (end s n closes w) (* p w)) (issues op s)
      (and (<= (end s n closes w) (* (+ p 1) w))
           (forall ((other Int)) (=> (span other _ _) (not (by other (- (end s n closes w) (* p w) 1)))))))))

; ---- Dependences ----
(assert (forall ((op Int) (later Int) (s Int) (n Int))
  (=> (precedes op later) (may_issue later s) (shape op n _ _) (by later s) (by op (- s n)))))
(assert (forall ((op Int) (source Int) (cycles Int) (s Int) (w Int))
  (=> (waits op source cycles) (may_issue op s) (width w) (by op s) (by_cycle source (- (div s w) cycles) w))))

; ---- Units ----
; An operation that holds a unit in cycle c, modulo the period, has issued k cycles before, in this trip's
; first p cycles or in the one that it shares with the next trip.
(define-fun in_cycle ((op Int) (c Int) (w Int)) Bool (and (by_cycle op c w) (not (by_cycle op (- c 1) w))))
(assert (forall ((unit Int) (count Int) (s Int) (w Int) (p Int))
  (=> (units unit count) (slot s) (width w) (period p) (= (mod s w) 0)
      (<= (sum ((op Int) (cycles Int) (k Int))
            (and (holds op unit cycles) (offset k) (< k cycles)
                 (or (in_cycle op (mod (- (div s w) k) p) w) (in_cycle op (+ (mod (- (div s w) k) p) p) w)))
            1)
          count))))

; ---- Write-back ----
; (pending s k): on arrival at slot s, some write is still more than k cycles away.
(define-fun leaves ((s Int) (k Int) (w Int) (p Int)) Bool
  (or (< (- k (div (+ (mod s w) 1) w)) 0) (pending (mod (+ s 1) (* p w)) (- k (div (+ (mod s w) 1) w)))))
(assert (forall ((op Int) (first Int) (last Int) (s Int) (w Int) (p Int))
  (=> (writes_back op first last) (may_issue op s) (width w) (period p) (issues op s)
      (and (not (pending (mod s (* p w)) first)) (leaves s (- last 1) w p)))))
(assert (forall ((s Int) (k Int) (w Int) (p Int))
  (=> (writes_back _ _ _) (slot s) (offset k) (width w) (period p) (pending s k)
      (and (leaves s k w p) (or (= k 0) (pending s (- k 1)))))))

; ---- Registers ----
(define-fun live ((v Int) (s Int)) Bool
  (and (forall ((op Int)) (=> (defines op v) (by op s)))
       (or (lasting v)
           (exists ((op Int)) (and (reads op v) (not (by op s))))
           (exists ((op Int)) (and (defines op v) (not (reads _ v)) (not (by op (- s 1))))))))
(assert (forall ((class Int) (count Int) (s Int))
  (=> (registers class count) (point s) (<= (sum ((v Int) (size Int)) (and (value v class size) (live v s)) size) count))))

(get-value (issues))
