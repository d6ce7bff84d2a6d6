// The string functions that LLVM folds, and the loops that it turns into them.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
int kind(const char *s) { if (!strcmp(s, "if")) return 1; if (!memcmp(s, "else", 4)) return 2; return strlen(s) == 0 ? 3 : strchr("+-", *s) != 0; }
void label(char *out, const char *s) { char own[16] = "id"; strcat(own, ":"); strcpy(out, own); strncpy(out + 4, "ab", 6); memmove(out + 12, s, 1); }
void zero(int *restrict to, const int *restrict from, int n) { for (int i = 0; i < n; i++) to[i] = 0; for (int i = 0; i < n; i++) to[n + i] = from[i]; }
unsigned long length(const char *s) { const char *end = s; while (*end) end++; return end - s; }
int digits(int c) { return (isdigit)(c) + abs(c) + atoi("12") + __builtin_ffs(c); }
