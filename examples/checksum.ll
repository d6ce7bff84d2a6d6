; `mix` is the same on every trip, and may leave the loop. The division may not: `parts` could be 0.
define i32 @checksum(i32 %n, i32 %key, i32 %parts) {
entry:
  br label %head

head:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %sum = phi i32 [ 0, %entry ], [ %total, %body ]
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %done

body:
  %mix = mul i32 %key, 31
  %share = sdiv i32 %mix, %parts
  %total = add i32 %sum, %share
  %next = add nsw i32 %i, 1
  br label %head

done:
  ret i32 %sum
}
