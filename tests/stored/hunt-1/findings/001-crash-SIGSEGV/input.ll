define i32 @program(i32 %p0, i32 %p1, i32 %p2) {
b0:
  %v32 = select i1 true, i32 1, i32 1
  ret i32 1
}
