define i32 @program(i32 %p0, i32 %p1, i32 %p2) {
b0:
  %v7 = icmp slt i32 %p1, 1
  br i1 %v7, label %b1, label %b3
b1:
  ret i32 1
b3:
  br i1 %v7, label %b5, label %b6
b5:
  ret i32 1
b6:
  br label %b6
}
