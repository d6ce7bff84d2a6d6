define i32 @program(i32 %p0, i32 %p1, i32 %p2) {
b0:
  %v11 = icmp ult i32 0, 1
  br i1 %v11, label %b3, label %b5
b3:
  %v18 = icmp ne i32 %p2, 0
  br label %b5
b5:
  %v21 = add i32 %p0, %p2
  br label %b3
}
