define i32 @program(i32 %p0, i32 %p1, i32 %p2) {
b0:
  %v10 = and i32 1, 3
  switch i32 %v10, label %b12 [ i32 1, label %b11 i32 2, label %b1 ]
b1:
  %v12 = icmp ult i32 1, %p1
  br i1 %v12, label %b12, label %b2
b2:
  %v14 = icmp ult i32 %p0, %p1
  br i1 %v14, label %b4, label %b3
b3:
  ret i32 1
b4:
  ret i32 1
b11:
  ret i32 1
b12:
  unreachable
}
