// Switches, jumps, recursion and calls that do not return.
#include <setjmp.h>
_Noreturn void fail(int);
int days(int month) { switch (month) { case 1: return 28; case 3: case 5: case 8: case 10: return 30; case 0: case 2: case 4: return 31; default: return -1; } }
int gcd(int a, int b) { return b ? gcd(b, a % b) : a; }
unsigned factorial(unsigned n) { return n < 2 ? 1 : n * factorial(n - 1); }
int tangle(int x, int n) { if (x & 1) goto odd; while (n-- > 0) { x /= 2; odd: x += 3; } return x; }
int run(const unsigned char *code) { static void *ops[] = {&&stop, &&add}; int s = 0; goto *ops[*code++ & 1]; add: s++; goto *ops[*code++ & 1]; stop: return s; }
int checked(int *p, int x) { if (!p) fail(1); if (x > 9) __builtin_unreachable(); __builtin_assume(x >= 0); return __builtin_expect(x < 10, 1) ? *p / (x + 1) : 0; }
int attempt(jmp_buf where, void (*body)(void)) { if (setjmp(where)) return 1; body(); return 0; }
int unset(int c, int x) { int y; if (c) y = x; return c ? y : 0; }
