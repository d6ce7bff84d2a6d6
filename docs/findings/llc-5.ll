define internal i32 @helper(i32 %p0, i32 %p1) convergent {
b0:
  ret i32 1
}

define i32 @program(i32 %p0, i32 %p1, i32 %p2) convergent {
b0:
  br label %b1
b1:
  %v6 = icmp slt i32 %p2, %p0
  br i1 %v6, label %b1, label %b8
b8:
  %v28 = call i32 @helper(i32 3, i32 %p2)
  br label %b1
}
