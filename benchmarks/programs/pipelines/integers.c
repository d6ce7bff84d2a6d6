// Idioms of integer arithmetic that become intrinsics.
unsigned rotate(unsigned x, unsigned n) { return x << (n & 31) | x >> (-n & 31); }
unsigned swap(unsigned x) { return x << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | x >> 24; }
int ones(unsigned long x) { int n = 0; while (x) { x &= x - 1; n++; } return n; }
unsigned saturate(unsigned a, unsigned b) { unsigned s = a + b; return s < a ? -1u : s; }
int clamp(int x) { return x < -128 ? -128 : x > 127 ? 127 : x < 0 ? -x : x; }
int order(long a, long b) { return (a > b) - (a < b); }
int overflows(unsigned long a, unsigned long b, int *out) { return (a && a * b / a != b) | __builtin_add_overflow((int)a, (int)b, out); }
unsigned long high(unsigned long a, unsigned long b) { return (unsigned __int128)a * b >> 64; }
int triangle(int n) { int s = 0; for (int i = 0; i < n; i++) s += i; return s / 4 + s % 4; }
unsigned word(const unsigned char *p) { return p[0] | p[1] << 8 | p[2] << 16 | (unsigned)p[3] << 24; }
