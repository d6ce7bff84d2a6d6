// Bit-fields, unions, padding and structures that are passed by value.
typedef struct { unsigned kind : 3, flag : 1; int delta : 12; unsigned long long wide : 40; } Header;
typedef struct { char tag; long value; short more; } Padded;
typedef struct __attribute__((packed)) { char tag; int value; } Packed;
Header make(int kind, int delta) { Header h; h.kind = kind; h.delta = delta; return h; }
void bump(Header *h) { h->delta++; h->flag = !h->flag; if (h->kind == 3) h->wide <<= 1; }
static long weigh(Padded p) { p.value += p.tag; return p.value * p.more; }
Padded copy(Padded *from, Packed *packed) { Padded own = *from; own.value = weigh(own) + packed->value; return own; }
unsigned bits(float x) { union { float f; unsigned u; unsigned char b[4]; } pun = {x}; pun.b[3] &= 127; return pun.u; }
void clear(Padded *p) { Padded zero = {0}; zero.tag = 1; p[0] = zero; p[1] = zero; }
