define i32 @program(i32 %p0, i32 %p1, i32 %p2) {
b0:
  switch i32 %p1, label %b5 [ i32 3, label %b2 ]
b2:
  %v15 = and i32 3, 3
  switch i32 %v15, label %b5 [ i32 1, label %b4 i32 2, label %b3 ]
b3:
  %v17 = add i32 %p0, 1
  br label %b5
b4:
  br label %b4
b5:
  ret i32 1
}
