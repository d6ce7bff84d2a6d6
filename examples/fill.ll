; The gain and the division by it are the same on every trip. `last` is needed on two rare ways only.
define i32 @fill(ptr noalias %pixels, ptr %settings, i32 %count) {
entry:
  %last = sub i32 %count, 1
  switch i32 %count, label %loop [
    i32 0, label %empty
    i32 1, label %single
  ]

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %gain = load i32, ptr %settings
  %step = sdiv i32 255, %gain
  %pixel = getelementptr i32, ptr %pixels, i32 %i
  store i32 %step, ptr %pixel
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %count
  br i1 %more, label %loop, label %done

empty:
  ret i32 %last

single:
  ret i32 %last

done:
  ret i32 0
}
