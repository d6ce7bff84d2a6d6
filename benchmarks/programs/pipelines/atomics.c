// Atomics of each order, fences and volatile registers.
#include <stdatomic.h>
typedef struct { atomic_int lock; atomic_uint head, tail; int slots[8]; long total; } Ring;
static void acquire(Ring *r) { int free = 0; while (!atomic_compare_exchange_weak_explicit(&r->lock, &free, 1, memory_order_acquire, memory_order_relaxed)) free = 0; }
static void release(Ring *r) { atomic_store_explicit(&r->lock, 0, memory_order_release); }
void add(Ring *r, int n) { acquire(r); r->total += n; r->total += r->slots[0]; release(r); }
int push(Ring *r, int x) {
    unsigned head = atomic_load_explicit(&r->head, memory_order_relaxed);
    if (head - atomic_load_explicit(&r->tail, memory_order_acquire) == 8) return 0;
    r->slots[head % 8] = x;
    atomic_thread_fence(memory_order_release);
    atomic_thread_fence(memory_order_release);
    atomic_store_explicit(&r->head, head + 1, memory_order_relaxed);
    return 1;
}
int idle(atomic_int *a) { atomic_exchange_explicit(a, 3, memory_order_relaxed); return atomic_fetch_add(a, 0) + atomic_fetch_and(a, 0); }
int local(int x) { atomic_int own = x; atomic_fetch_add(&own, 2); return atomic_load(&own); }
int wait_for(volatile int *status, int *out) { volatile int spins = 0; *out = 0; while (!(*status & 1)) spins++; *out = 1; return spins; }
