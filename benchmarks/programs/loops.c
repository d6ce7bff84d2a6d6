// Ten loops whose invariants are reads, divisions or calls. loop_runs.c calls each once.
#include <math.h>
#include <string.h>
#include "loops.h"

float exposure = 1.5f;
long modulus = 1009;

// The fields are ints, and the stores are floats.
void resample(const Grid *grid, float *out, const float *in) {
    for (int y = 0; y < grid->rows; y++)
        for (int x = 0; x < grid->columns; x++)
            out[y * grid->columns + x] = in[(y >> grid->shift) * grid->stride + (x >> grid->shift)];
}

// A global can be read though the test fails on every trip.
void expose(double *pixels, int count) {
    for (int i = 0; i < count; i++)
        if (pixels[i] > 3) pixels[i] *= exposure * exposure;
}

void hash(int *keys, int count, int seed) {
    int i = 0;
    do keys[i] = keys[i] * 31 + (int)(seed % modulus);
    while (++i < count);
}

void rotate(float *xs, float *ys, int count, float angle) {
    for (int i = 0; i < count; i++) {
        float x = xs[i], y = ys[i];
        xs[i] = x * cosf(angle) - y * sinf(angle);
        ys[i] = x * sinf(angle) + y * cosf(angle);
    }
}

// A call that only reads, in the loop's test.
int vowels(const char *text) {
    int found = 0;
    for (size_t i = 0; i < strlen(text); i++) found += text[i] == 'e';
    return found;
}

// Each read gives the address of the next.
void tint(const Scene *scene, short *levels, int count) {
    int i = 0;
    do levels[i] += scene->lamp->colour->red + scene->lamp->colour->green;
    while (++i < count);
}

// A row's factor is invariant in the inner loop only.
void scale_rows(float *restrict cells, const float *restrict factors, int rows, int columns) {
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < columns; x++) cells[y * columns + x] /= sqrtf(factors[y]) + 1;
}

void gamma_curve(double *out, int count, double gamma, int steps, int span) {
    for (int i = 0; i < count; i++) out[i] = i * pow(2, gamma) * log(gamma) + span / steps;
}

// Only the last trip's read and division are used.
long last_ratio(const long *values, int count, long divisor) {
    long ratio, sum = 0;
    int i = 0;
    do ratio = values[i] / divisor, sum += i;
    while (++i < count);
    return ratio + sum;
}

// Two rare ways need the same read and division, so each gets a copy.
long rare_ways(const long *values, const int *kinds, int count, long divisor) {
    long sum = 0;
    for (int i = 0; i < count; i++) {
        long share = values[i] / divisor;
        if (__builtin_expect(kinds[i] == 1, 0)) sum += weigh(share);
        else if (__builtin_expect(kinds[i] == 2, 0)) sum -= weigh(share + 1);
    }
    return sum;
}
