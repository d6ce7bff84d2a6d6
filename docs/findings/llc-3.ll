define i32 @program(i32 %p0, i32 %p1, i32 %p2) convergent {
b0:
  br label %b1
b1:
  switch i32 %p2, label %b10 [ i32 3, label %b4 i32 4, label %b2 ]
b2:
  ret i32 1
b4:
  %v25 = icmp slt i32 2, 1
  br i1 %v25, label %b7, label %b5
b5:
  %v28 = and i32 1, 3
  switch i32 %v28, label %b6 [ i32 2, label %b4 i32 3, label %b1 ]
b6:
  ret i32 1
b7:
  ret i32 1
b10:
  unreachable
}
