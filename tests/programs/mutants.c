/* Runs each function of `cases` on the same inputs, and prints a digest of all that it did. */
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

struct S { unsigned x, y; unsigned short h[4]; unsigned *p; };
typedef unsigned Case(unsigned *, unsigned *, unsigned *, unsigned char *, struct S *, unsigned *, unsigned, unsigned);
extern Case *cases[];
unsigned g, table[8];
static unsigned shared[12], own[4], state;
static unsigned long long digest;

static unsigned next(unsigned count) { return ((state = state * 1664525 + 1013904223) >> 8) % count; }
static unsigned some(void) { return next(3) ? next(8) : next(1 << 24); }
void note(unsigned value) { digest = (digest ^ value) * 1099511628211ULL; }
void bump(unsigned *place) { note(*place); *place = *place * 5 + 1; }
void stir(void) { note(g); g += 3; shared[1] ^= 1; table[0]++; }
unsigned peek(const unsigned *place) { return *place + g; }

static void run(Case *function) {
  for (int round = 0; round < 200; round++) {
    struct S s = {some(), some(), {some(), some(), some(), some()}, shared + next(3)};
    for (int i = 0; i < 12; i++) shared[i] = some(), table[i % 8] = some(), own[i % 4] = some();
    g = some();
    unsigned *places[] = {shared, shared, shared + 1, shared + 2, shared + 8, table};
    unsigned *a = places[next(6)], *b = places[next(6)], *maybe = next(3) ? places[next(6)] : 0;
    unsigned char *c = next(4) ? (unsigned char *)places[next(6)] : next(2) ? (unsigned char *)&s : (unsigned char *)&g;
    unsigned x = some(), y = some();
    note(function(a, b, own, c, &s, maybe, x, y));
    for (int i = 0; i < 12; i++) note(shared[i]), note(table[i % 8]), note(own[i % 4]), note(s.h[i % 4]);
    note(g), note(s.x), note(s.y);
  }
}

int main(void) {
  struct rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  for (Case **each = cases; *each; each++) {
    int status;
    fflush(stdout);
    if (fork() == 0) {
      struct itimerval limit = {{0, 0}, {0, 100000}};
      setitimer(ITIMER_VIRTUAL, &limit, 0);
      run(*each);
      printf("%llx\n", digest);
      return 0;
    }
    wait(&status);
    if (status) puts("failed");
  }
}
