@words = global [16 x i32] zeroinitializer

define i32 @program(i32 %p0, i32 %p1, i32 %p2) {
b0:
  %v4 = getelementptr inbounds [16 x i32], [16 x i32]* @words, i32 0, i32 4
  br label %b1
b1:
  store i32 1, i32* %v4
  ret i32 1
}
