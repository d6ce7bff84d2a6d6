// Allocations that a pass may merge or take away.
#include <stdlib.h>
#include <string.h>
typedef struct Cell { struct Cell *next; int value; } Cell;
static Cell *cons(int value, Cell *next) { Cell *cell = malloc(sizeof *cell); if (!cell) abort(); cell->value = value; cell->next = next; return cell; }
int brief(int x) { Cell *cell = cons(x, 0); int value = cell->value; cell->value = 0; free(cell); return value; }
int *zeroed(unsigned long n) { int *p = malloc(n); if (p) memset(p, 0, n); return p; }
void drop(void *p) { if (p) free(p); free(0); }
int *grow(int x) { int *p = realloc(0, 8); p[0] = x; p = realloc(p, 16); p[3] = p[0]; return p; }
Cell *reverse(Cell *list) { Cell *done = 0; while (list) { Cell *next = list->next; list->next = done; done = list; list = next; } return cons(0, done); }
int fresh(void) { int *p = calloc(4, 4); int x = p ? p[2] : 0; free(p); return x; }
