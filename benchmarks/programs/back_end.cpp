// Small functions that make a back end show most of its forms. It needs no headers, so it builds for any target.

struct Guard {
    int count;
    ~Guard();
};

extern "C" {
int external(int);
void use(void *);
extern int table[100];

int dispatch(int x, int y) {
    switch (x) {
    case 0: return external(y);
    case 1: return y * 3;
    case 2: y += external(1);
    case 3: return y / 7;
    case 4: return table[y];
    case 5: return 9 + external(y);
    case 7: return y << 3;
    }
    return -1;
}

float filter(float *samples, int n) {
    float sum = 1.25f;
    for (int i = 0; i < n; i++) {
        sum = sum * samples[i] + 3.7f;
        if (sum > 100.f) sum -= samples[i + 1];
    }
    return sum;
}

int atomics(int *counter, volatile int *port) {
    int old = __atomic_fetch_add(counter, 1, __ATOMIC_SEQ_CST), expected = 3;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    *port = old;
    __atomic_compare_exchange_n(counter, &expected, *port, 0, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
    return expected + table[5];
}

int spills(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j) {
    int local[20];
    use(local);
    return local[a] + b * external(c) + d * external(e) + f + g * h + i * j + external(j);
}

long long mix(long long a, long long b, int n) {
    while (n--) {
        a = a * b + (a >> 7);
        if (a & 1) b ^= a;
        else if (a < b) b += 3;
    }
    return a;
}

int choose(int a, int b, int *out) {
    if (a > b) return out[0] = a, 1;
    if (a == 3) return b;
    out[1] = b;
    return a ? b : 7;
}

int assembly(int x) {
    int y;
    __asm__ volatile("; a, \"b\" :: %0 %1" : "=&r"(y) : "r"(x) : "memory");
    if (y == 3) __builtin_trap();
    return y;
}

#ifndef __AMDGCN__
extern __thread int local_count;

int variable_frame(int n) {
    int local[n];
    alignas(64) char line[64];
    use(line);
    use(local);
    return local[1] + local_count;
}

int assembly_jump(int n) {
    __asm__ goto("" ::"r"(n)::out);
    return external(n);
out:
    return 4;
}

int variadic(int n, ...) {
    __builtin_va_list arguments;
    __builtin_va_start(arguments, n);
    int sum = 0;
    while (n--) sum += __builtin_va_arg(arguments, int);
    __builtin_va_end(arguments);
    return sum;
}

int catches(int n) {
    Guard guard;
    try {
        n = external(n);
        use(&guard);
    } catch (int error) {
        if (error) throw;
        return error + n;
    }
    return n;
}
#endif
}
