// What a compiler knows of a file's own functions and variables.
static int calls, never_set, limit = 10, is_ready, written_only;
static const int squares[] = {0, 1, 4, 9};
static struct { int low, high; } range;
static int *current;
int shared;
__attribute__((noinline)) static int scale(int x, int by, int unused) { calls++; return x * by; }
__attribute__((noinline)) static int second(const int *pair) { return pair[1]; }
__attribute__((noinline)) static int always(int x) { written_only = x; return 7; }
int next(int x) { int pair[2] = {x, x + never_set}; return scale(second(pair), 3, x) + scale(limit, 3, 0) + always(x); }
void start(int x) { is_ready = 5; range.low = x; range.high = x + 1; current = &shared; }
int state(unsigned i) { return is_ready ? squares[i & 3] + range.high + *current : calls; }
