define i32 @program(i32 %p0, i32 %p1, i32 %p2) {
b0:
  %v68 = add i32 %p0, zeroinitializer
  ret i32 1
}
