// Variable arguments, and the calls of stdio that LLVM rewrites.
#include <stdarg.h>
#include <stdio.h>
static int sum(int count, ...) { va_list list; va_start(list, count); int s = 0; while (count--) s += va_arg(list, int); va_end(list); return s; }
static int first(int x, ...) { return x + 1; }
int sums(int a, int b) { return sum(2, a, b) + first(a, b, 2.0); }
void say(const char *format, ...) { va_list list, copy; va_start(list, format); va_copy(copy, list); vfprintf(stderr, format, copy); va_end(copy); va_end(list); }
void greet(FILE *file, const char *name, int c) { printf("hello\n"); printf("%s\n", name); printf("%c", c); printf(""); fprintf(file, "%s", name); fprintf(file, "bye"); fputs("x", file); }
int spell(char *out, const char *name) { sprintf(out, "%s", name); return snprintf(out + 20, 8, "abc") + sprintf(out + 30, "%c", 'x'); }
