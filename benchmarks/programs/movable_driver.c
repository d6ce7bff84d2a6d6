// Runs each pair of `pairs` on the same inputs, in a process of its own, and prints a letter for it: s if the two do the
// same, d if they differ or crash, t if the time ran out. It needs no C library, so it links for any Linux target.
typedef unsigned long word;
typedef word function(word *, word *, word, word);
extern function *const pairs[]; // an original and its mutant, in turn; then null

#if defined __x86_64__
enum { WRITE = 1, TIMER = 38, CLONE = 56, EXIT = 60, WAIT = 61 };
#define REGISTERS(n, a, b, c, d, r) n("rax") a("rdi") b("rsi") c("rdx") d("r10") r("rax")
#define TRAP "syscall"
#define CLOBBERS "rcx", "r11", "memory"
#elif defined __arm__
enum { WRITE = 4, TIMER = 104, CLONE = 120, EXIT = 1, WAIT = 114 };
#define REGISTERS(n, a, b, c, d, r) n("r7") a("r0") b("r1") c("r2") d("r3") r("r0")
#define TRAP "svc 0"
#define CLOBBERS "memory"
#else
enum { WRITE = 64, TIMER = 103, CLONE = 220, EXIT = 93, WAIT = 260 };
#define CLOBBERS "memory"
#ifdef __riscv
#define REGISTERS(n, a, b, c, d, r) n("a7") a("a0") b("a1") c("a2") d("a3") r("a0")
#define TRAP "ecall"
#else
#define REGISTERS(n, a, b, c, d, r) n("x8") a("x0") b("x1") c("x2") d("x3") r("x0")
#define TRAP "svc 0"
#endif
#endif
#define NUMBER(name) register word r_number __asm__(name) = number;
#define FIRST(name) register word r_first __asm__(name) = first;
#define SECOND(name) register word r_second __asm__(name) = second;
#define THIRD(name) register word r_third __asm__(name) = third;
#define FOURTH(name) register word r_fourth __asm__(name) = 0;
#define RESULT(name) register word result __asm__(name);

enum { WORDS = 24, INPUTS = 48, SIGCHLD = 17, SIGVTALRM = 26, CPU_TIMER = 1, MICROSECONDS = 40000 };

static word system_call(word number, word first, word second, word third) {
  REGISTERS(NUMBER, FIRST, SECOND, THIRD, FOURTH, RESULT)
  __asm__ volatile(TRAP : "=r"(result) : "r"(r_number), "r"(r_first), "r"(r_second), "r"(r_third), "r"(r_fourth) : CLOBBERS);
  return result;
}

word total;
volatile word port;
float floats[16];
static word words[WORDS], state, digest;

static void absorb(word value) { digest = (digest << 7 ^ digest >> 3 ^ value) * 2654435761u + 1; }

static word next(void) {
  state = state * 1103515245 + 12345;
  return state ^ state >> 13;
}

word note(word value) {
  absorb(value + total + words[1]);
  total += value;
  words[0] ^= digest;
  words[2] += 3;
  return digest >> 5;
}

void scramble(word *two) {
  absorb(two[0] * 3 + two[1]);
  two[0] = digest;
  two[1] += 7;
}

static word behaviour(function *run) {
  state = digest = 1;
  for (int input = 0; input < INPUTS; input++) {
    for (int i = 0; i < WORDS; i++) words[i] = next();
    for (int i = 0; i < 16; i++) floats[i] = (int)(next() & 511) - 200;
    total = next();
    port = next();
    word x = next(), y = input % 5 ? next() : x;
    absorb(run(words + input / 4 % 2, words + input % 4, x, y));
    absorb(total + 3 * port);
    for (int i = 0; i < WORDS; i++) absorb(words[i]);
    for (int i = 0; i < 16; i++) absorb((long)(floats[i] * 4));
  }
  return digest;
}

#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
void _start(void) {
  static const long limit[4] = {0, 0, 0, MICROSECONDS};
  for (function *const *pair = pairs; *pair; pair += 2) {
    if (!system_call(CLONE, SIGCHLD, 0, 0)) {
      static word expected;
      expected = behaviour(pair[0]);
      system_call(TIMER, CPU_TIMER, (word)limit, 0);
      system_call(EXIT, behaviour(pair[1]) != expected, 0, 0);
    }
    int status = 0;
    system_call(WAIT, -1, (word)&status, 0);
    const char *letter = status ? "d" : "s";
    system_call(WRITE, 1, (word)((status & 127) == SIGVTALRM ? "t" : letter), 1);
  }
  system_call(EXIT, 0, 0, 0);
}
