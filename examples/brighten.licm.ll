; ModuleID = 'brighten.ll'
source_filename = "brighten.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

; Function Attrs: nounwind uwtable
define dso_local void @brighten(ptr noundef %pixel, i32 noundef %count, ptr noundef %gain, i32 noundef %bias, ptr noundef %total) #0 {
entry:
  %0 = load i32, ptr %gain, align 4, !tbaa !4
  %mul = mul nsw i32 %0, %bias
  %conv = sitofp i32 %mul to float
  %conv1 = sext i32 %mul to i64
  %total.promoted = load i64, ptr %total, align 8, !tbaa !8
  br label %do.body

do.body:                                          ; preds = %do.body, %entry
  %add21 = phi i64 [ %total.promoted, %entry ], [ %add2, %do.body ]
  %i.0 = phi i32 [ 0, %entry ], [ %inc, %do.body ]
  %idxprom = sext i32 %i.0 to i64
  %arrayidx = getelementptr inbounds float, ptr %pixel, i64 %idxprom
  %1 = load float, ptr %arrayidx, align 4, !tbaa !10
  %add = fadd float %1, %conv
  store float %add, ptr %arrayidx, align 4, !tbaa !10
  %add2 = add nsw i64 %add21, %conv1
  %inc = add nsw i32 %i.0, 1
  %cmp = icmp slt i32 %inc, %count
  br i1 %cmp, label %do.body, label %do.end, !llvm.loop !12

do.end:                                           ; preds = %do.body
  %add2.lcssa = phi i64 [ %add2, %do.body ]
  store i64 %add2.lcssa, ptr %total, align 8, !tbaa !8
  ret void
}

attributes #0 = { nounwind uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }

!llvm.module.flags = !{!0, !1, !2, !3}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 8, !"PIC Level", i32 2}
!2 = !{i32 7, !"PIE Level", i32 2}
!3 = !{i32 7, !"uwtable", i32 2}
!4 = !{!5, !5, i64 0}
!5 = !{!"int", !6, i64 0}
!6 = !{!"omnipotent char", !7, i64 0}
!7 = !{!"Simple C/C++ TBAA"}
!8 = !{!9, !9, i64 0}
!9 = !{!"long", !6, i64 0}
!10 = !{!11, !11, i64 0}
!11 = !{!"float", !6, i64 0}
!12 = distinct !{!12, !13, !14}
!13 = !{!"llvm.loop.mustprogress"}
!14 = !{!"llvm.loop.unroll.disable"}
