define i32 @program(i32 %p0, i32 %p1, i32 %p2) {
b0:
  %v22 = add i32 1, %p1
  ret i32 %v22
}
