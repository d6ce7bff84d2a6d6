/* Multiplies complex numbers in fixed point, two pairs a trip. */
typedef long long i64;

void kernel(int *restrict out, const int *restrict x, const int *restrict y, long count) {
#pragma clang loop unroll(disable) vectorize(disable)
  do {
    for (int i = 0; i < 4; i += 2) {
      out[i] = ((i64)x[i] * y[i] - (i64)x[i + 1] * y[i + 1]) >> 31;
      out[i + 1] = ((i64)x[i] * y[i + 1] + (i64)x[i + 1] * y[i]) >> 31;
    }
    out += 4, x += 4, y += 4;
  } while (--count);
}
