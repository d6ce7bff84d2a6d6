// Vector types, and code that the vectorisers take.
typedef int Ints __attribute__((vector_size(16)));
Ints blend(Ints a, Ints b) { Ints c = __builtin_shufflevector(a, b, 0, 5, 2, 7); c[1] += a[3]; return (c > b) & a; }
void four(float *restrict out, const float *a) { out[0] = a[0] + a[4]; out[1] = a[1] + a[5]; out[2] = a[2] + a[6]; out[3] = a[3] + a[7]; }
int largest(const int *a, int n) { int best = 0; for (int i = 0; i < n; i++) if (a[i] > best) best = a[i]; return best; }
void shift(short *to, const short *from, int n) { for (int i = 0; i < n; i++) to[i] = from[i] >> 1; }
