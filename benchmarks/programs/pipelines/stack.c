// Local objects whose addresses get out, arrays of variable length, and attributes of external functions.
void fill(int *), keep(const void *);
int look(const int *) __attribute__((pure)), hash(int) __attribute__((const));
typedef struct { int cells[6]; } Row;
Row fetch(void);
void take(Row);
_Thread_local int depth;
int scopes(int c) { int s = 0; { int a[2]; fill(a); s += a[1]; } if (c) { int b = c; s += look(&b) + look(&b); } return s + hash(c) + hash(c); }
int varying(int n) { int s = 0; for (int i = 0; i < 2; i++) { int a[n]; a[0] = i; fill(a); s += a[0]; } return s; }
void relay(Row *out) { Row row = fetch(); Row again = row; take(again); *out = row; }
int constant(int i) { const int table[] = {3, 1, 4, 1, 5}; depth++; keep(table); depth--; return table[i]; }
int apart(int *p) { int own = 1; *p = 2; __asm__ volatile("" ::: "memory"); return (p == &own) + own; }
