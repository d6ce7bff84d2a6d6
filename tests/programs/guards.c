// A guarded division, a guarded load and a computed goto, beside a large real function.
#include <stdio.h>
#define STB_SPRINTF_IMPLEMENTATION
#include <stb/stb_sprintf.h>
static int run(int at, int *table, int parts) {
    static void *ways[] = {&&even, &&odd};
    int sum = 0;
    for (int i = 0; i < 9; i++) { if (parts) sum += at / parts; if (table) sum += table[at]; sum += at * 7; }
    goto *ways[sum & 1];
    even: return sum;
    odd: return -sum;
}
int main(int count, char **words) {
    char line[200];
    stbsp_sprintf(line, "%d %5.3f %e %s %#x %'d", run(count + 4, 0, count - 1), 3.14159 * count, 1e-7, "x", 255, 1234567);
    return puts(line) < 0;
}
