// LICM lifts the load of *gain out of the loop, and keeps *total in a register.
//   clang-19 -O1 -Xclang -disable-llvm-passes -fno-discard-value-names -fno-ident -S -emit-llvm brighten.c -o - |
//     opt-19 -S -passes='function(sroa,simplifycfg),strip-dead-prototypes' > brighten.ll
//   opt-19 -S -passes='loop-mssa(licm)' brighten.ll > brighten.licm.ll
void brighten(float *pixel, int count, const int *gain, int bias, long *total) {
  int i = 0;
  do {
    int step = *gain * bias;
    pixel[i] += step;
    *total += step;
  } while (++i < count);
}
